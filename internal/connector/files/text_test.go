package files_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"behest/internal/kernel/value"
)

func saved(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	file, err := as.NewEncoder().String(text)
	must(t, err)
	return file
}

func TestTextReadsAsPeopleSaveIt(t *testing.T) {
	long := strings.Repeat("plain words\r\n", 200)
	for _, text := range []string{
		"Müller;12,50 €\r\n", "é", "café", "„Gruß“ – Größe, façade, ação, m², ¿qué?", long + "Müller", long + "é",
		`<meta charset="koi8-r">Müller`, "xÿþ", strings.Repeat("aé", 2000), "b" + strings.Repeat("a€", 2000),
	} {
		for _, as := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
			newDisk(t, tree{"f": saved(t, as, text)}).gives("read", `{"path":"@/f"}`, value.Text(map[string]any{"text": text}))
		}
		d := newDisk(t, tree{"f": saved(t, charmap.Windows1252, text)})
		d.gives("read", `{"path":"@/f"}`, value.Text(map[string]any{"text": text, "encoding": "windows-1252"}))
	}
	newDisk(t, tree{"f": "Name;Betrag\r\nM\xfcller;1.234,50\r\nSumme;1.234,50\r\n"}).gives("read",
		`{"path":"@/f","format":"csv","columns":{"betrag":"number"},"totals":"drop"}`, `{"encoding":"windows-1252","rows":[{"betrag":1234.50,"name":"Müller"}]}`)
	const manual = "Invoices for March\nSupplier;Amount;Due\nMüller;1.234,50;31.03.2031\nBolt;80,00;15.04.2031\nSumme;1.314,50;\n"
	newDisk(t, tree{"f": manual}).gives("read", `{"path":"@/f","format":"csv","columns":{"amount":"number","due":"date"},"totals":"drop"}`,
		`{"rows":[{"amount":1234.50,"due":"2031-03-31","supplier":"Müller"},{"amount":80.00,"due":"2031-04-15","supplier":"Bolt"}]}`)
	newDisk(t, tree{"f": "a \ufffd b"}).gives("read", `{"path":"@/f"}`, "{\"text\":\"a \ufffd b\"}")
}

func TestOtherEncodingsAreRefusedUntilNamed(t *testing.T) {
	for _, test := range []struct {
		as          encoding.Encoding
		label, text string
	}{
		{charmap.Windows1251, "windows-1251", "a\nИванов"},
		{charmap.Windows1250, "cp1250", "a\nWałęsa"},
		{charmap.Macintosh, "macintosh", "a\nMüller"},
		{japanese.ShiftJIS, "Shift_JIS", "a\n請求書"},
		{charmap.Windows1252, "latin1", "a\n€€€€"},
		{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf-16le", "\nMüller"},
	} {
		d := newDisk(t, tree{"f": saved(t, test.as, test.text)})
		d.refuses("read", `{"path":"@/f"}`, "line 2 ")
		d.refuses("read", `{"path":"@/f"}`, "encoding: ")
		d.gives("read", `{"path":"@/f","encoding":"`+test.label+`"}`, value.Text(map[string]any{"text": test.text}))
	}
	newDisk(t, tree{"f": "Ã¼"}).gives("read", `{"path":"@/f","encoding":"utf-8"}`, `{"text":"Ã¼"}`)
	newDisk(t, tree{"f": "ü"}).gives("read", `{"path":"@/f","encoding":"windows-1252"}`, `{"text":"Ã¼"}`)
}

func TestWhatIsNotTextSaysWhatItIs(t *testing.T) {
	for _, test := range []struct{ content, args, want string }{
		{"%PDF-1.7\n1 0 obj", `,"format":"text"`, "it is a PDF"},
		{"PK\x03\x04\x14\x00\x06\x00", `,"format":"csv"`, "Excel workbook (.xlsx) or another ZIP file, not text; save the sheet as CSV"},
		{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", `,"encoding":"latin1"`, ".xls"},
		{"\x89PNG\r\n\x1a\n\x00\x00", `,"format":"json"`, "this is not text"},
		{"a\x00b\x00", ``, "give encoding: utf-16le"},
		{"a", `,"format":"bytes","encoding":"utf-8"`, "no encoding"},
		{"Müller\nM\xfcller", ``, `line 1 would hold "Ã¼"`},
		{strings.Repeat("ü\n", 2000) + "\xfc", ``, "line 2001 is not UTF-8"},
		{"\xff\xfea\x00\n\x00b", ``, "line 2 is not UTF-16LE"},
		{"a", `,"encoding":"ansi"`, `no encoding "ansi"; give one such as`},
		{"a", `,"totals":"drop"`, "add format: csv"},
	} {
		newDisk(t, tree{"f": test.content}).refuses("read", `{"path":"@/f"`+test.args+`}`, test.want)
	}
}
