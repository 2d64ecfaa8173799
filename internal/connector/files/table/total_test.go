package table_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"behest/internal/connector/files/table"
	"behest/internal/kernel/value"
)

func count(t *testing.T, text string, totals table.Totals) int {
	t.Helper()
	rows, err := table.Parse(text, nil, totals)
	if err != nil {
		t.Errorf("%q with totals %q: %v", text, totals, err)
	}
	return len(rows)
}

func TestATotalIsNotData(t *testing.T) {
	const three, two = "name;amount;due\nAcme;10,00;May\nBolt;6,00;June\n", "name;amount\nAcme;10,00\nBolt;5,00\n"
	const numbered = "no;name;amount\n1;Acme;1.000,10 €\n2;Bolt;-0,05 €\n"
	for _, test := range []struct{ data, total string }{
		{three, "Summe;16,00;"}, {three, ";16,00;"}, {three, "Kokku;16,00;"}, {three, "\n;16,00;"},
		{three, ";16,01;"}, {three, ";16;"}, {three, ";16,00;Gesamt"}, {three, "Total (2 invoices);16,00;all"}, {three, "TOTAL:;16,00;EUR"},
		{two, "Total;15,00"}, {two, ";15,00"}, {two, "Total général;15,00"}, {two, "合計;15,00"},
		{numbered, ";;1.000,05 €"}, {numbered, ";Summe netto;1.000,05 €"}, {numbered, "2;;1.000,05 €"},
		{"name,amount\nAcme,\"$1,200.50\"\nBolt,(200.00)\n", `,"$1,000.50"`},
	} {
		text := test.data + test.total + "\n"
		wantError(t, text, nil, fmt.Sprintf("line %d: ", strings.Count(text, "\n")))
		wantError(t, text, columns{"amount": table.Text}, "totals: drop to leave such rows out, or totals: keep")
		if dropped, kept := count(t, text, table.DropTotals), count(t, text, table.KeepTotals); dropped != 2 || kept != 3 {
			t.Errorf("%q has %d rows with its total dropped, and %d with it kept", text, dropped, kept)
		}
	}
	wantError(t, "name;amount\nAcme;5\n;5", nil, "looks like a total")
	wantError(t, three+";16,00;\nAs of May;;", nil, "line 4: ")
	for text, want := range map[string]int{
		three + "Total;16,00": 2,
		three + ";16,00;\nCo;1,00;May\nDyn;2,00;May\nMay total;3,00;\n;19,00;": 4,
	} {
		if got := count(t, text, table.DropTotals); got != want {
			t.Errorf("%q has %d rows, want %d", text, got, want)
		}
	}
}

func wantDoubt(t *testing.T, text, why string) {
	t.Helper()
	if rows, err := table.Parse(text, nil, table.DropTotals); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("%q with its totals dropped: %v, %v", text, rows, err)
	}
}

func TestNoInvoiceIsDroppedAsATotal(t *testing.T) {
	const two = "no;name;amount;note\n1;Acme;100,00;a\n2;Bolt;50,00;b\n"
	for _, third := range []string{"3;Total Energies;80,00;c", "3;Total Energies;80,00;", "3;Roof;80,00;Gesamtbetrag"} {
		if got := count(t, two+third+"\n;Summe;230,00;", table.DropTotals); got != 3 {
			t.Errorf("with %q there are %d rows", third, got)
		}
	}
	wantError(t, "name;amount;rate\nAcme;100;1,0825\nBolt;50;1,0833\n;150;1,0829", nil, "looks like a total")
	for _, last := range []string{";Summe;999,00;", "3;Total;80,00;"} {
		wantError(t, two+last, nil, "looks like a total")
		wantDoubt(t, two+last, "does not add up")
	}
}

func TestALastRowThatAddsUpSeveralMayBeATotalWhateverItsLabel(t *testing.T) {
	const data = "name;amount;unit\nAcme;10,10;EUR\nBolt;6,00;EUR\nCo;120,45;EUR\n"
	for _, total := range []string{"Balance due;136,55;EUR", "Kokku;136,55;EUR"} {
		wantError(t, data+total, nil, "line 5: ")
		wantDoubt(t, data+total, "only its amount speaks for a total")
		if kept := count(t, data+total, table.KeepTotals); kept != 4 {
			t.Errorf("with %q kept, there are %d rows", total, kept)
		}
	}
	for _, text := range []string{
		data + "Dyn;136,00;EUR",
		"name;qty\nAcme;1\nBolt;1\nCo;1\nDyn;3",
		"no;name;amount\n1;Acme;100\n2;Bolt;100\n3;Co;100\n4;Dyn;300",
		"date;text;amount\n2031-03-01;Rent;500\n2031-03-02;Gas;250\n2031-03-05;Food;250\n2031-03-09;Salary;1000",
		"name;iban;amount;note\nAnn;DE0212;100;a\nBob;DE0250;100;b\nCy;DE0210;100;c\nDee;DE0230;300;",
		"name;amount;due\nAcme;100;01.03.2031\nBolt;100;02.03.2031\nCo;100;03.03.2031\nDyn;300;14.03.2031",
	} {
		if got := count(t, text, table.RefuseTotals); got != 4 {
			t.Errorf("%q has %d rows", text, got)
		}
	}
}

func TestARowThatOnlyHappensToAddUpIsData(t *testing.T) {
	for _, text := range []string{
		"name;amount\nAcme;10,00\nBolt;5,00\nCo;15,00",
		"name;amount;note\nAcme;10;late\nBolt;5;\nCo;15;",
		"no;amount\n1;10\n2;5\n3;15",
		"amount\n10\n5\n15",
		"name;amount\nShell;10\nTotal;7\nEsso;3",
		"name;amount\nShell;10\nEsso;7\nTotal Energies;3",
		"name;amount;note\nAcme;0;a\nBolt;0;b\nCo;0;",
		"name;amount\nAcme;10\nBolt;5\n;7",
		"no;name;note\n1;Acme;a\n2;Bolt;b\n3;Co;",
		"name;qty;price;note\nAcme;1;9,50;a\nBolt;1;4,20;b\nCo;2;7,10;",
	} {
		if got := count(t, text, table.RefuseTotals); got != 3 {
			t.Errorf("%q has %d rows", text, got)
		}
	}
}

func TestAnySumUnderAnyAmountsIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		point := []string{".", ","}[random.IntN(2)]
		money := func(cents int) string { return fmt.Sprintf("%d%s%02d", cents/100, point, cents%100) }
		text, total := "name;amount;due\n", 0
		for i := range 2 + random.IntN(200) {
			cents := 1 + random.IntN(100_000_000)
			total += cents
			text += fmt.Sprintf("supplier %d;%s;May\n", i, money(cents))
		}
		clean, err := table.Parse(text, nil, table.RefuseTotals)
		text += []string{"", "Summe", "Alles"}[random.IntN(3)] + ";" + money(total) + ";\n"
		dropped, dropErr := table.Parse(text, nil, table.DropTotals)
		if err != nil || dropErr != nil || !value.Equal(clean, dropped) {
			t.Fatalf("%q: %v, %v", text, err, dropErr)
		}
	}
}

func TestATitleAsWideAsTheTableIsNotItsHeader(t *testing.T) {
	const figures, words = "name,amount\nAcme,5\nBolt,7.50\n", "name,city\nAcme,Rome\nBolt,Oslo\n"
	for _, text := range []string{
		"Suppliers,March\n" + figures, "Account,4711\n" + figures, "Suppliers,March\nOwner,Jane\n" + figures,
		"Suppliers,March\nAccount,4711\n\n" + figures, "Report\nSuppliers,March\n" + figures,
		"Suppliers,March\n\n" + words, "Suppliers, by city\n" + words, "Suppliers,March 2030\n" + words,
		"Suppliers,March,Draft\nname,iban,active\nAcme,DE89370400440532013000,yes\nBolt,n/a,no\n",
	} {
		wantError(t, text, nil, `may be a title above the header ["name",`)
		rows, err := table.Parse(text, columns{"name": table.Text}, table.RefuseTotals)
		if err != nil || len(rows) != 2 {
			t.Errorf("%q with a column declared: %v, %v", text, rows, err)
		}
	}
	for _, text := range []string{
		words, "name,amount\n\nAcme,5\nBolt,7", "name,amount\nAcme,n/a\nBolt,7", "name,amount\nAcme,\nBolt,7",
		"name, city\nAcme, Rome\nBolt, Oslo", "name,May 2030\nAcme,5\nBolt,7", "name,amount\nAcme,about 10.50\nBolt,7",
	} {
		if got := count(t, text, table.RefuseTotals); got != 2 {
			t.Errorf("%q has %d rows", text, got)
		}
	}
}

func TestARowOfUnitsIsNotData(t *testing.T) {
	wantError(t, "name,amount,weight\n,$,(kg)\nAcme,5,2\n", nil, `line 2: ["","$","(kg)"] looks like a row of units`)
	wantRows(t, "code,rate\nEUR,\nUSD,1.1\n", nil, `[{"code":"EUR","rate":""},{"code":"USD","rate":"1.1"}]`)
}

func TestASupplierCalledTotalIsNotDropped(t *testing.T) {
	for _, text := range []string{
		"supplier;amount;note\nShell;10,00;\nTotal;70,00;\nEsso;30,00;card\nSumme;110,00;\n",
		"supplier;amount;note\nTotal;70,00;\nShell;10,00;\nEsso;30,00;card\nSumme;110,00;\n",
	} {
		rows, err := table.Parse(text, nil, table.DropTotals)
		if err == nil || !strings.Contains(err.Error(), `["Total","70,00",""] may be data`) {
			t.Errorf("%q: %v, %v", text, rows, err)
		}
	}
}

func TestATotalAboveItsRowsIsNotData(t *testing.T) {
	for _, text := range []string{"name;amount\nTotal;30,00\nAnn;10,00\nBob;20,00\n", "name;amount;due\nTotal;30,00;\nAnn;10,00;May\nBob;20,00;May\n"} {
		wantError(t, text, nil, "line 2: ")
		if got := count(t, text, table.DropTotals); got != 2 {
			t.Errorf("%q has %d rows", text, got)
		}
	}
}
