package table_test

import (
	"strings"
	"testing"

	"behest/internal/connector/files/table"
	"behest/internal/kernel/value"
)

type columns = map[string]table.Type

func wantRows(t *testing.T, text string, declared columns, want string) {
	t.Helper()
	rows, err := table.Parse(text, declared, table.RefuseTotals)
	if got := value.Text(rows); err != nil || got != want {
		t.Errorf("%q with %v:\n got %s, %v\nwant %s", text, declared, got, err, want)
	}
}

func wantError(t *testing.T, text string, declared columns, want string) {
	t.Helper()
	if rows, err := table.Parse(text, declared, table.RefuseTotals); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got %s, %v; want an error with %q", text, value.Brief(rows), err, want)
	}
}

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	const clean = "name,bank_id,active\nAcme,DE89,yes\n\"Bolt, Ltd\",007,no\n"
	const want = `[{"active":"yes","bank_id":"DE89","name":"Acme"},{"active":"no","bank_id":"007","name":"Bolt, Ltd"}]`
	const semicolons = "name;bank_id;active\nAcme;DE89;yes\nBolt, Ltd;007;no\n"
	for name, text := range map[string]string{
		"clean":               clean,
		"no final newline":    strings.TrimSpace(clean),
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons":          semicolons,
		"tabs":                strings.ReplaceAll(semicolons, ";", "\t"),
		"bars":                strings.ReplaceAll(semicolons, ";", "|"),
		"sep line":            "sep=;\r\n" + semicolons,
		"title":               "Suppliers\n" + clean,
		"padded title":        "Suppliers, March;;\n;;\n" + semicolons,
		"labels":              "Owner:,Jane\nExported,2024-03-01\n" + clean,
		"block set apart":     "Owner,Jane\nUnit,Sales\n\n" + clean,
		"empty rows":          strings.ReplaceAll("\n"+clean, "\n", "\n\n,,\n  \n"),
		"trailing separators": strings.ReplaceAll(clean, "\n", ",,\n"),
		"one trailing":        strings.Replace(clean, "yes", "yes,", 1),
		"unnamed columns":     strings.ReplaceAll(";name;bank_id;active\n;Acme;DE89;yes\n;Bolt, Ltd;007;no", ";", ";;"),
		"spaces":              " name , bank_id , active\n Acme\u00a0, DE89 , yes \n \"Bolt, Ltd\" , 007 , \"no\" ",
		"header spelling":     strings.Replace(clean, "name,bank_id", "NAME,Bank - ID", 1),
	} {
		t.Run(name, func(t *testing.T) {
			wantRows(t, text, nil, want)
			wantRows(t, text, columns{"Name": table.Text, "bank id": table.Text}, want)
		})
	}
}

func TestShapes(t *testing.T) {
	wantRows(t, "name,iban\n", nil, `[]`)
	wantRows(t, "name\nAcme\n", nil, `[{"name":"Acme"}]`)
	wantRows(t, "name,2024\nAcme,5\nBolt,n/a\nCo,\n", nil, `[{"2024":"5","name":"Acme"},{"2024":"n/a","name":"Bolt"},{"2024":"","name":"Co"}]`)
	wantRows(t, "a,b\r\n\"x\r\n \"\" y\",\r\n", nil, `[{"a":"x\n \" y","b":""}]`)
	wantRows(t, "name,iban,note\nTotal,FR14,\n", nil, `[{"iban":"FR14","name":"Total","note":""}]`)
	wantRows(t, "Owner,Jane\nname,a,b\nx,,\n", columns{"name": table.Text, "a": table.Text}, `[{"a":null,"b":"","name":"x"}]`)
	wantRows(t, "a;b, c\nx;1,5\n", columns{"a": table.Text}, `[{"a":"x","b,_c":"1,5"}]`)
}

func TestDoubtfulFilesAreRefused(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"", "the file is empty"},
		{" \n,,\n", "the file is empty"},
		{"a,b\n1,\x002\n", "line 2 holds a NUL"},
		{"Bank ID,bank-id\n1,2\n", `line 1: the header has "bank_id" twice`},
		{"-,-\n", "names no column"},
		{"sep=,\na,b,c\n\n1,2\n", `line 4: ["1","2"] has 2 cells, but the header on line 2 has 3`},
		{"name,city\nAcme, Inc,Rome\nBolt, Ltd,Oslo\n", `line 2: ["Acme","Inc","Rome"] does not fit under ["name","city"] on line 1`},
		{"name,city,note\nAcme,Rome,\nBolt, Ltd,Oslo,\n", "line 3: "},
		{"amount\n1,50\n2,50\n", "line 2: "},
		{",name\n0,Acme\n1,Bolt\n", "name every column"},
		{"a,,b\n1,x,\n", `line 2: "x" is in column 2, which has no name`},
		{"a,b\n1,\"2\n3,4\n", `line 2: "1,\"2" has a stray or unclosed quote`},
		{"a,b\n\"x\" \"y\",2\n", "line 2: "},
		{"a;b, c\nx;1,5\n", "add a first line such as sep=;"},
		{"no,due,amount\nA1,May,5\nTotal,,5\n", `line 3: ["Total","","5"] looks like a total`},
		{strings.Repeat("a,", 600_000), "more than 500000 cells"},
		{strings.Repeat("a", 10_000) + strings.Repeat("\nx", 10_000), "shorten the header's names"},
	} {
		wantError(t, test.text, nil, test.want)
	}
	wantError(t, "Title\nname,sum\n", columns{"name": table.Text, "total": table.Number}, `line 2: the header ["name","sum"] lacks ["total"]`)
	wantError(t, "a,b\n1,2,3\n", columns{"a": table.Text}, "line 2: ")
	wantError(t, "a\n", columns{"a": table.Text, "A": table.Date}, "name each column once")
	wantError(t, "a\n", columns{"a": "money"}, "is not a type")
}

func TestTypedColumns(t *testing.T) {
	for _, test := range []struct {
		kind              table.Type
		cells, want, fail string
	}{
		{kind: table.Number, cells: "12.50|-3|+007|.5|−2||12345678901234567890.01", want: "[12.50,-3,7,0.5,-2,null,12345678901234567890.01]"},
		{kind: table.Number, cells: "1.234|12,50", want: "[1234,12.50]"},
		{kind: table.Number, cells: "1.234|12.50", want: "[1.234,12.50]"},
		{kind: table.Number, cells: "1,234|1,234,567|12,34,567.5", want: "[1234,1234567,1234567.5]"},
		{kind: table.Number, cells: "1.234,56|1\u202f234,5|1'234|0,125", want: "[1234.56,1234.5,1234,0.125]"},
		{kind: table.Number, cells: "5|1.234", fail: `column v, line 3: "1.234" could be 1.234 or 1234`},
		{kind: table.Number, cells: "1,234", fail: "could be 1234 or 1.234"},
		{kind: table.Number, cells: "1.5|2,5", fail: `line 3: "2,5" is not written like the number on line 2`},
		{kind: table.Number, cells: "5 kg", fail: "is not a number"},
		{kind: table.Number, cells: "-", fail: "is not a number"},
		{kind: table.Number, cells: "1,2,3", fail: "is not a number"},
		{kind: table.Number, cells: "1.23457E+11", fail: "is not a number"},
		{kind: table.Number, cells: strings.Repeat("9", value.MaxDigits+1), fail: "is not a number"},
		{kind: table.Boolean, cells: "TRUE|Yes|1|false|NO|0|", want: "[true,true,true,false,false,false,null]"},
		{kind: table.Boolean, cells: "maybe", fail: `"maybe" is not a boolean; write true or false`},
		{kind: table.Date, cells: "2024/3/5|5-Mar-2024|March 5, 2024|2024-03-05 00:00:00", want: `["2024-03-05","2024-03-05","2024-03-05","2024-03-05"]`},
		{kind: table.Date, cells: "01.02.2024|31.01.2024", want: `["2024-02-01","2024-01-31"]`},
		{kind: table.Date, cells: "1/2/2024|1/31/2024", want: `["2024-01-02","2024-01-31"]`},
		{kind: table.Date, cells: "3/3/2024", want: `["2024-03-03"]`},
		{kind: table.Date, cells: "01/02/2024", fail: "could be 2024-02-01 or 2024-01-02; write it as YYYY-MM-DD"},
		{kind: table.Date, cells: "13/1/2024|1/13/2024", fail: "is not written like the date on line 2"},
		{kind: table.Date, cells: "2023-02-29", fail: "is not a date"},
		{kind: table.Date, cells: "31/01/24", fail: "is not a date"},
	} {
		text, declared := "id;v\nx;"+strings.ReplaceAll(test.cells, "|", "\nx;"), columns{"v": test.kind}
		if test.fail != "" {
			wantError(t, text, declared, test.fail)
			continue
		}
		rows, err := table.Parse(text, declared, table.RefuseTotals)
		var got []any
		value.Field("[].v").Visit(rows, func(v, _ any) { got = append(got, v) })
		if err != nil || value.Text(got) != test.want {
			t.Errorf("%s: got %s, %v; want %s", test.cells, value.Text(got), err, test.want)
		}
	}
}

func TestAColumnOfOneCurrencyIsNumbers(t *testing.T) {
	amounts := columns{"amount": table.Number}
	wantRows(t, "no;amount\n1;1.120,50 €\n2;-3,00\u00a0€\n", amounts, `[{"amount":1120.50,"no":"1"},{"amount":-3.00,"no":"2"}]`)
	wantRows(t, "no;amount\n1;$1,120.50\n2;-$3.00\n", amounts, `[{"amount":1120.50,"no":"1"},{"amount":-3.00,"no":"2"}]`)
	wantError(t, "no;amount\n1;5,00 €\n2;3,00 $\n", amounts, "one currency sign throughout")
	wantError(t, "no;amount\n1;5,00 €\n2;3,00\n", amounts, "one currency sign throughout")
}
