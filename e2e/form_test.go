//go:build unix

package e2e

import "testing"

func TestRunPutsAFormAtTheTerminal(t *testing.T) {
	d := newDesk(t)
	d.write("send.yaml", `
purpose: Send a parcel
steps:
  how:
    person: How shall it be sent?
    output: {carrier: {enum: [post, courier]}, insured: {type: boolean}, comment: {type: string, default: none}}
output: ${{ steps.how }}`)
	run := d.terminal("run", "send.yaml")
	fill := func(carrier string) {
		for _, field := range [][2]string{{"carrier (post or courier): ", carrier}, {"insured (yes or no): ", "no"}, {`comment (text, default "none", optional): `, ""}} {
			run.expect(field[0])
			run.press(field[1] + "\n")
		}
	}
	run.expect("How shall it be sent?")
	fill("boat")
	run.expect("does not fit the form")
	fill("courier")
	run.exits(0)
	d.want(d.behest("show", d.behest("runs").Get("0.run").Str), "output|@ugly", `{"carrier":"courier","comment":"none","insured":false}`)
}
