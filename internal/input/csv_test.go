package input_test

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/skep-lake/skep/internal/input"
)

func TestSavedFormsGiveOneTable(t *testing.T) {
	const clean = "id,first_name,born,score,active\n1,Zoë,2001-03-04,1234.5,true\n2,Al,1999-12-31,-0.25,false\n"
	want := load(t, "", input.Options{}, save(t, "clean.csv", clean))
	want.wantRows(t, []string{
		`{"id":1,"first_name":"Zoë","born":"2001-03-04","score":1234.5,"active":true}`,
		`{"id":2,"first_name":"Al","born":"1999-12-31","score":-0.25,"active":false}`,
	})
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + clean,
		"UTF-16":          utf16,
		"CRLF":            with("\n", "\r\n"),
		"CR":              with("\n", "\r"),
		"no last newline": strings.TrimSpace(clean),
		"bars":            with(",", "|"),
		"padding":         with(",Al", `, "Al"`, ",", ", "),
		"all quoted":      `"` + strings.TrimSuffix(with(",", `","`, "\n", "\"\n\""), `"`),
		"Excel's hint":    "sep=;\n" + with(",", ";"),
		"last delimiter":  with("\n", ",\n"),
		"empty rows":      "\n" + with("\n", "\n\n  \n,,,,\n"),
		"joined files":    with("\n2,", "\n\ufeffid,first_name,born,score,active\r\n2,"),
		"title":           "Pupils, 2027\n\n" + clean,
		"padded title":    "Pupils,,,,\n,,,,\n" + clean,
		"comments":        "# Exported: today\n# By: a, b, c\n" + clean,
		"header words":    with("id,first_name", " ID ,First Name"),
		"German":          with(",", ";", "1234.5", "1.234,5", "0.25", "0,25", "2001-03-04", "04.03.2001", "1999-12-31", "31.12.1999"),
		"American":        with("1234.5", `"1,234.50"`, "-0.25", "(0.25)", "2001-03-04", "3/4/2001", "1999-12-31", "12/31/1999", "true", "TRUE"),
		"words":           with("2001-03-04", "4 Mar 2001", "1999-12-31", `"December 31, 1999"`, "true", "Yes", "false", "no"),
		"typography":      with("1234.5", "１２３４.５", "-0.25", "−2.5E-1", "2001-03-04", "2001年3月4日"),
	} {
		t.Run(name, func(t *testing.T) {
			for _, columns := range []string{"", want.columns.String()} {
				got := load(t, columns, input.Options{}, save(t, "saved.csv", text))
				if got.wantRows(t, want.rows); !got.columns.Equal(want.columns) {
					t.Fatalf("inferred %s", got.columns)
				}
			}
		})
	}
}

func TestCSVLayouts(t *testing.T) {
	const pair = "id INT NOT NULL, name STRING"
	check(t, []example{
		{name: "null and empty", columns: pair, text: "id,name\n1,\n2,\"\"\n3, \n4,NULL\n5,\"a\r\nb\"\n6,5\" pipe",
			rows: `{"id":1,"name":null}` + "\n" + `{"id":2,"name":""}` + "\n" + `{"id":3,"name":" "}` + "\n" + `{"id":4,"name":"NULL"}` +
				"\n" + `{"id":5,"name":"a\r\nb"}` + "\n" + `{"id":6,"name":"5\" pipe"}`},
		{name: "null words", columns: pair, text: "id,name\n1,-\n2,\"-\"", options: input.Options{Nulls: []string{"-"}},
			rows: `{"id":1,"name":null}` + "\n" + `{"id":2,"name":"-"}`},
		{name: "every field quoted", columns: pair, text: `"id","name"` + "\n" + `"1",""` + "\n" + `"2","NA"`, options: input.Options{Nulls: []string{"NA"}},
			rows: `{"id":1,"name":null}` + "\n" + `{"id":2,"name":null}`},
		{name: "text quoted", columns: pair, text: `"id","name"` + "\n" + `1,""`, rows: `{"id":1,"name":""}`},
		{name: "sparse rows", text: "id,a,b,c\n1,,,\n2,,,\n", rows: `{"id":1,"a":null,"b":null,"c":null}` + "\n" + `{"id":2,"a":null,"b":null,"c":null}`},
		{name: "unknown column", columns: pair, text: "id,names\n1,a", err: `line 1: the table has no column "names" (the nearest is name)`},
		{name: "skipped column", columns: pair, text: "_hoodie_file_name,id,My Note\nf,1,a", options: input.Options{SkipColumns: []string{"my_note"}}, rows: `{"id":1,"name":null}`},
		{name: "missing key", columns: pair, text: "name\na", err: "column id is missing"},
		{name: "null key", columns: pair, text: "id,name\n,a", err: "line 2: column id: it needs a value"},
		{name: "twice", columns: pair, text: "id,ID\n1,2", err: `both "id" and "ID" name column id`},
		{name: "twice inferred", text: "id,ID\n1,2", err: `both "id" and "ID" name column id`},
		{name: "short row", columns: pair, text: "id,name\n1,a\n2", err: `line 3: expected 2 fields, and "2" has 1`},
		{name: "long row", columns: pair, text: "id,name\n1,a\n2,b,c", err: "line 3: expected 2 fields"},
		{name: "narrow header", text: "a,b\nx,y,z\nu,v,w\n", err: "line 2: expected 2 fields"},
		{name: "open quote", columns: pair, text: "id,name\n1,\"a\n2,b\n", err: "line 2: a quote is never closed"},
		{name: "after quote", columns: pair, text: "id\tname\n1\t\"a\" b\n", err: "line 2: text follows a closing quote"},
		{name: "no quotes", columns: pair, text: "id\tname\n1\t\"a\" b\n", options: input.Options{NoQuotes: true}, rows: `{"id":1,"name":"\"a\" b"}`},
		{name: "no header", text: "1,a\n2,b\n", err: `"1" looks like a value`},
		{name: "no header for a table", columns: pair, text: "1,a\n2,b\n", err: `"1, a" names no column of the table`},
		{name: "one column", columns: "v STRING", text: "v\na;b\nc;d", rows: `{"v":"a;b"}` + "\n" + `{"v":"c;d"}`},
		{name: "no header, said", columns: pair, text: "1,a\n", options: input.Options{HeaderLine: input.NoHeader}, rows: `{"id":1,"name":"a"}`},
		{name: "two headers", text: "Who,,What\nid,name,age\n1,a,2", err: `column 2: it holds "name", and has no name`},
		{name: "header line", columns: pair, text: "Who,What\nid,name\n1,a", options: input.Options{HeaderLine: 2}, rows: `{"id":1,"name":"a"}`},
		{name: "either delimiter", text: "a,b;c\nd,e;f\n", err: "pass --delimiter"},
		{name: "total", text: "id,n\n1,5\nTotal,5\n", err: "line 3: the last row"},
		{name: "total skipped", text: "id,n\n1,5\nTotal,5\n", options: input.Options{TotalRow: input.SkipTotal}, rows: `{"id":1,"n":5}`},
		{name: "Latin-1", text: "id,name\n1,Zo\xeb\n", err: "line 2: \"\\xeb\\n\" is not UTF-8"},
		{name: "Latin-1, said", text: "id,name\n1,Zo\xeb\n", options: input.Options{Encoding: charmap.Windows1252}, rows: `{"id":1,"name":"Zoë"}`},
		{name: "empty", columns: pair, text: "\n", err: "it is empty"},
		{name: "zstd", text: "\x28\xb5\x2f\xfd....", err: "zstdcat"},
		{name: "workbook", text: "PK\x03\x04....", err: "save it as CSV"},
	})
}

func TestAmbiguity(t *testing.T) {
	const dated, priced = "d DATE", "id INT, n DOUBLE"
	check(t, []example{
		{name: "date", columns: dated, text: "d\n03/04/2027", err: `line 2: column d: "03/04/2027" may be 3 April 2027 or 4 March 2027; pass --date-order`},
		{name: "date inferred", text: "d\n01/01/2027\n03/04/2027", err: `line 3: column d: "03/04/2027" may be`},
		{name: "both orders", columns: dated, text: "d\n13/04/2027\n04/13/2027\n03/04/2027", err: "line 4"},
		{name: "another column", text: "d,e\n13/04/2027,03/04/2027", err: "column e"},
		{name: "order said", columns: dated, text: "d\n03/04/2027", options: input.Options{DateOrder: input.MonthFirst}, rows: `{"d":"2027-03-04"}`},
		{name: "order denied", columns: dated, text: "d\n13/04/2027", options: input.Options{DateOrder: input.MonthFirst}, err: "does not agree with --date-order"},
		{name: "comma", columns: priced, text: "id,n\n1,\"1,234\"", err: `"1,234" may be 1234 or 1.234; pass --decimal-mark`},
		{name: "comma settled", text: "n,m\n\"1,234\",0.5", rows: `{"n":1234,"m":0.5}`},
		{name: "comma settled by an amount", columns: "n DOUBLE", text: "n\n\"$1,234\"\n$0.5", rows: `{"n":1234}` + "\n" + `{"n":0.5}`},
		{name: "point", columns: priced, text: "id,n\n1,1.234", rows: `{"id":1,"n":1.234}`},
		{name: "point by semicolons", columns: priced, text: "id;n\n1;1.000", err: `"1.000" may be 1.000 or 1000`},
		{name: "point groups", columns: priced, text: "id;n\n1;1.000\n2;0,5", rows: `{"id":1,"n":1000}` + "\n" + `{"id":2,"n":0.5}`},
		{name: "point divides", text: "id;n\n1;1.250\n2;0.5", rows: `{"id":1,"n":1.25}` + "\n" + `{"id":2,"n":0.5}`},
		{name: "comma by commas", columns: priced, text: "id,n\n1,\"12,5\"", err: "pass --decimal-mark comma"},
		{name: "mark said", text: "id,n\n1,\"12,5\"\n2,1.000", options: input.Options{DecimalMark: input.DecimalComma}, rows: `{"id":1,"n":12.5}` + "\n" + `{"id":2,"n":1000}`},
		{name: "epoch", columns: "t TIMESTAMP(3)", text: "t\n1800000000", err: "pass --epoch-unit"},
		{name: "epoch said", columns: "t TIMESTAMP(3)", text: "t\n-1.25", options: input.Options{EpochUnit: time.Second}, rows: `{"t":"1969-12-31 23:59:58.750"}`},
	})

	// The evidence may come blocks later, but not from another file, nor from a stream.
	late := "d\n03/04/2027\n" + strings.Repeat("2027-01-01\n", 100_000) + "13/04/2027\n"
	if r := load(t, dated, input.Options{}, save(t, "late.csv", late)); r.err != nil || r.rows[0] != `{"d":"2027-04-03"}` {
		t.Errorf("got %.1v, %v", r.rows, r.err)
	}
	load(t, "", input.Options{}, save(t, "a.csv", "d\n13/04/2027"), save(t, "b.csv", "d\n03/04/2027")).wantError(t, "b.csv, line 2")
	load(t, dated, input.Options{Stdin: strings.NewReader(late)}).wantError(t, "--date-order")
}

func TestSpellings(t *testing.T) {
	for _, c := range []struct{ columnType, text, want string }{
		{"INT", " 12.0 ", "12"}, {"INT", "1e3", "1000"}, {"INT", "1 234 567", "1234567"}, {"INT", "12,34,567", "1234567"},
		{"INT", "123,45,678", "!whole number"}, {"INT", "1,234,56,789", "!whole number"}, {"INT", "1 234,567.0", "!whole number"},
		{"DATE", "13.1.1850", `"1850-01-13"`}, {"DATE", "29/02/2300", "!day of the calendar"},
		{"INT", "12-", "-12"}, {"INT", "N/A", "null"}, {"INT", "", "null"}, {"INT", "1.5", "!whole number"}, {"INT", "1,23,4", "!whole number"},
		{"INT", "2147483648", "!out of range"}, {"DECIMAL(9, 2)", "-$1,234.50", "-1234.50"}, {"DECIMAL(9, 2)", "0.125", "!more than 2 digits"},
		{"DOUBLE", "5%", "!expected a number"}, {"DOUBLE", " inf", `"Infinity"`},
		{"BOOLEAN", "Y", "true"}, {"BOOLEAN", "0", "false"}, {"BOOLEAN", "maybe", "!true or false"},
		{"DATE", "20270131", `"2027-01-31"`}, {"DATE", "2027-01-31 00:00:00", `"2027-01-31"`}, {"DATE", "2027-01-31 08:00", "!time of day"},
		{"DATE", "31/01/27", "!four-digit year"}, {"DATE", "2027-02-29", "!day of the calendar"}, {"DATE", "46418", "!serial number"},
		{"TIME(3)", "9:05 pm", `"21:05:00"`}, {"TIMESTAMP(3)", "1/31/2027 12:05:06 AM", `"2027-01-31 00:05:06"`},
		{"TIMESTAMP(3)", "2027-01-31 10:00:00.5+0530", `"2027-01-31 04:30:00.500"`}, {"TIMESTAMP(3)", "2027-01-31 10:00:00+02", `"2027-01-31 08:00:00"`},
		{"TIMESTAMP(0)", "Sun, 31 Jan 2027 10:00:00 GMT", `"2027-01-31 10:00:00"`}, {"TIMESTAMP(3)", "2027-01-31 10:00 CST", "!not a valid"},
		{"TIMESTAMP(3)", "2027/01/31 10:00:00.0001", "!more than 3 digits"}, {"ARRAY<INT>", "[1, null]", "[1,null]"}, {"ARRAY<INT>", "1,2", "!expected JSON"},
	} {
		e := example{name: c.columnType + " " + c.text, columns: "v " + c.columnType, text: "v\n\"" + c.text + "\"\n", rows: `{"v":` + c.want + "}"}
		if part, fails := strings.CutPrefix(c.want, "!"); fails {
			e.err = part
		}
		check(t, []example{e})
	}
}
