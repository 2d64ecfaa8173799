package table_test

import (
	"encoding/csv"
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf8"

	"behest/internal/connector/files/table"
	"behest/internal/kernel/value"
)

func TestWhatAWriterSavesIsReadBack(t *testing.T) {
	pieces := []string{"a", "Ü", "7", " ", ",", ";", "\t", "|", `"`, "\n", "-"}
	readBack := func(rows [][3][4]uint8, separator uint8, crlf, titled bool) bool {
		var text strings.Builder
		if titled {
			text.WriteString("Suppliers, as of March\n\n")
		}
		out := csv.NewWriter(&text)
		out.Comma, out.UseCRLF = rune(",;\t|"[separator%4]), crlf
		records, want := [][]string{{"Name", "Bank ID", "note"}}, []any{}
		for _, row := range rows {
			cells := []string{"x", "", ""}
			for i, picks := range row {
				for _, pick := range picks[picks[0]%5:] {
					cells[i] += pieces[int(pick)%len(pieces)]
				}
			}
			records = append(records, cells)
			want = append(want, map[string]any{
				"name": strings.TrimSpace(cells[0]), "bank_id": strings.TrimSpace(cells[1]), "note": strings.TrimSpace(cells[2]),
			})
		}
		if err := out.WriteAll(records); err != nil {
			t.Fatal(err)
		}
		got, err := table.Parse(text.String(), columns{"name": table.Text}, table.RefuseTotals)
		return err == nil && value.Equal(got, want)
	}
	if err := quick.Check(readBack, &quick.Config{MaxCount: 500, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("sep=;\nTitle\n\nn;d;b\n1.234,5;31.01.2024;yes\n", true)
	f.Add("a, \"b\" ,\r\n\"x\"\"\ny\",2,\r\n", false)
	f.Fuzz(func(t *testing.T, text string, typed bool) {
		var declared columns
		if typed {
			declared = columns{"n": table.Number, "d": table.Date, "b": table.Boolean}
		}
		rows, err := table.Parse(text, declared, table.RefuseTotals)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		if back, err := value.Parse([]byte(value.Text(rows))); err != nil || !value.Equal(back, rows) {
			t.Fatalf("%v is not an exact value: %v", rows, err)
		}
		for _, row := range rows {
			if n := len(row.(map[string]any)); n == 0 || n != len(rows[0].(map[string]any)) {
				t.Fatalf("the rows differ in their columns: %v", rows)
			}
		}
	})
}
