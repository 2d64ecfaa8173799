package model

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const streamSecret = "abab-secret"

func scrubStream(text string) string { return strings.ReplaceAll(text, streamSecret, "[secret]") }

// relayed gives what a client sees of a stream that comes a byte at a time.
func relayed(format, body string) (seen string, result operation.Result) {
	s := &stream{tally: &tally{dialect: dialects[format], limit: value.Number("99")}, hide: func(text string) string { return text },
		hand: func(part connector.Part) error { seen += string(part.Data); return nil },
		secrets: Secrets{Scrub: scrubStream, Unfinished: func(text string) bool {
			for n := 1; n < len(streamSecret); n++ {
				if strings.HasSuffix(text, streamSecret[:n]) {
					return true
				}
			}
			return false
		}}}
	result = s.result(s.relay(iotest.OneByteReader(strings.NewReader(body))))
	return seen, result
}

func TestAStreamThatIgnoresItsMaximumIsCut(t *testing.T) {
	delta := fmt.Sprintf(`data: {"choices":[{"delta":{"content":%q}}]}`+"\n\n", strings.Repeat("x", 200))
	const end = "data: [DONE]\n\n"
	if seen, result := relayed(operation.ChatAPI, strings.Repeat(delta, 99)+end); result.IsError || !strings.HasSuffix(seen, end) {
		t.Errorf("99 long tokens gave %s", result.Text())
	}
	seen, result := relayed(operation.ChatAPI, strings.Repeat(delta, 1000)+end)
	if !strings.Contains(result.Text(), "far more than max_tokens") || strings.Count(seen, "x") > 100*longestToken || strings.Contains(seen, end) {
		t.Errorf("the client saw %d bytes, and the result is %.200s", len(seen), result.Text())
	}
}

func TestAStreamOfAnythingButTextIsCutToo(t *testing.T) {
	const allowed = bytesInPass + 99*bytesInEvent
	const end = "data: [DONE]\n\n"
	for name, filler := range map[string]string{
		"events":   `data: {"other":"` + strings.Repeat("x", 4000) + `"}` + "\n\n",
		"comments": ":" + strings.Repeat("x", 4000) + "\n",
	} {
		for size, cut := range map[int]bool{allowed - len(end): false, allowed + 256<<10: true} {
			s := &stream{
				tally:   &tally{dialect: dialects[operation.ChatAPI], limit: value.Number("99")},
				hand:    func(connector.Part) error { return nil },
				secrets: Secrets{Scrub: scrubStream, Unfinished: func(string) bool { return false }},
			}
			err := s.relay(strings.NewReader(strings.Repeat(filler, size/len(filler)) + end))
			if errors.Is(err, errOverran) != cut || !cut && err != nil {
				t.Errorf("%d bytes of %s gave %v", size, name, err)
			}
		}
	}
}

func TestAStreamThatIsCutIsChargedForEachPieceWhateverItsUsageSays(t *testing.T) {
	const piece = `data: {"choices":[{"delta":{"content":"xxxxxxxxxxxxx"},"finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":1}}`
	seen, result := relayed(operation.ChatAPI, strings.Repeat(piece+"\n\n", 2000))
	want := fmt.Sprintf(`{"input":5,"output":%d}`, strings.Count(seen, "xxxxxxxxxxxxx")+1)
	if got := value.Text(result.Structured.(object)["usage"]); got != want {
		t.Errorf("the usage is %s, want %s", got, want)
	}
}

// FuzzPieces checks that a client's text is the model's, scrubbed, wherever the model cut it.
func FuzzPieces(f *testing.F) {
	f.Add("x ab|ab|ab-se||cr|et a|b")
	f.Add("abab-secret|abab-secre|t\n\"|abab-secre")
	f.Fuzz(func(t *testing.T, cut string) {
		cut = strings.ToValidUTF8(cut, "")
		var body, got string
		for piece := range strings.SplitSeq(cut[:min(len(cut), 1000)], "|") {
			body += fmt.Sprintf(`data: {"type":"content_block_delta","index":0,"delta":{"text":%s}}`+"\r\n\r\n: ping\n\n", value.Text(piece))
		}
		seen, result := relayed(operation.MessagesAPI, body+`data: {"type":"message_stop"}`+"\n\n")
		for line := range strings.Lines(seen) {
			got += gjson.Get(strings.TrimPrefix(line, "data: "), "delta.text").Str
		}
		if want := scrubStream(strings.ReplaceAll(cut, "|", "")); len(cut) <= 1000 && got != want || result.IsError {
			t.Errorf("got %q, want %q; %v", got, want, result)
		}
	})
}

// FuzzStream checks that no provider can get a secret through, or a result that cannot be recorded.
func FuzzStream(f *testing.F) {
	f.Add("event: abab-secret\ndata: {\"error\":\ndata: \"abab-secret\"}\n\n")
	f.Add("data: {\"usage\":{\"prompt_tokens\":-1,\"completion_tokens\":1e99}}\n\ndata: [DONE]\n\n")
	f.Fuzz(func(t *testing.T, body string) {
		for format := range dialects {
			seen, result := relayed(format, body)
			if _, err := value.Parse([]byte(value.Text(result))); err != nil || strings.Contains(seen, streamSecret) {
				t.Errorf("%s: the client saw %q; %v", format, seen, err)
			}
		}
	})
}
