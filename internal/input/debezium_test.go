package input_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/skep-lake/skep/internal/batchtest"
	"github.com/skep-lake/skep/internal/input"
)

const (
	orderColumns = "id INT, day DATE, clock TIME(6), made TIMESTAMP(3), fine TIMESTAMP(6), zoned TIMESTAMP(6), price DECIMAL(10, 2), bits BYTES"
	orderFields  = `[{"type":"int32","field":"id"},{"type":"int32","name":"io.debezium.time.Date","field":"day"},
		{"type":"int64","name":"io.debezium.time.MicroTime","field":"clock"},{"type":"int64","name":"io.debezium.time.Timestamp","field":"made"},
		{"type":"int64","name":"io.debezium.time.MicroTimestamp","field":"fine"},{"type":"string","name":"io.debezium.time.ZonedTimestamp","field":"zoned"},
		{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"10"},"field":"price"},
		{"type":"bytes","name":"io.debezium.data.Bits","field":"bits"}]`
	orderEvent = `{"before":null,"after":{"id":1,"day":17702,"clock":3723000004,"made":1529476623000,"fine":1529476623000001,
		"zoned":"2018-06-20T13:37:03Z","price":"z8c=","bits":"BQ=="},"source":{"snapshot":"true"},"op":"r","ts_ms":1}`
	orderRow = `+I{"id":1,"day":"2018-06-20","clock":"01:02:03.000004","made":"2018-06-20 06:37:03","fine":"2018-06-20 06:37:03.000001",` +
		`"zoned":"2018-06-20 13:37:03","price":-123.45,"bits":"BQ=="}`
)

func enveloped(fields, event string) string {
	return `{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":` + fields + `}]},"payload":` + event + "}\n"
}

func TestDebezium(t *testing.T) {
	create := func(value string) string { return `{"op":"c","after":{"v":` + value + "}}" }
	examples := []example{
		{name: "inferred from the envelope", text: enveloped(orderFields, orderEvent), rows: orderRow},
		{name: "bare", columns: orderColumns, text: orderEvent, rows: orderRow},
		{name: "history", columns: "id INT NOT NULL", text: `{"op":"c","before":null,"after":{"id":1}}
			{"op":"u","before":{"id":1},"after":{"id":2}} {"op":"u","before":null,"after":{"id":2}}
			{"op":"d","before":{"id":2},"after":null} null {"schema":null,"payload":null} {"ts_ms":5}
			{"source":{},"ddl":"ALTER TABLE t"} {"status":"END","id":"7"}`,
			rows: "+I{\"id\":1}\n-U{\"id\":1}\n+U{\"id\":2}\n+U{\"id\":2}\n-D{\"id\":2}"},
		{name: "the envelope's scale", columns: "v DECIMAL(9, 3)", rows: `+I{"v":12.500}`,
			text: enveloped(`[{"field":"v","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}}]`, create(`"fQ=="`))},
		{name: "the envelope's unit", columns: "v TIMESTAMP(6)", rows: `+I{"v":"1970-01-01 00:00:01"}`,
			text: enveloped(`[{"field":"v","name":"io.debezium.time.Timestamp"}]`, create("1000"))},
		{name: "variable scale", columns: "v DECIMAL(9, 3)", text: create(`{"scale":1,"value":"fQ=="}`), rows: `+I{"v":12.500}`},
		{name: "string decimal", columns: "v DECIMAL(9, 1)", text: create(`"12.5"`), rows: `+I{"v":12.5}`},
		{name: "either decimal", columns: "v DECIMAL(9, 2)", text: create(`"1234"`), err: "may be base64 for -26588.24; pass --decimal-mode"},
		{name: "decimal said", columns: "v DECIMAL(9, 0)", text: create(`"1234"`), options: input.Options{DecimalMode: input.StringDecimals}, rows: `+I{"v":1234}`},
		{name: "either unit", columns: "v TIMESTAMP(6)", text: create("1529476623000"), err: "may be 2018-06-20 or 1970-01-18; pass --epoch-unit"},
		{name: "unit said", columns: "v TIMESTAMP(6)", text: create("1529476623000"), options: input.Options{EpochUnit: time.Millisecond}, rows: `+I{"v":"2018-06-20 06:37:03"}`},
		{name: "duration", columns: "v TIME(6)", text: create("90000000000"), err: "not within one day"},
		{name: "unavailable", columns: "v STRING", text: create(`"__debezium_unavailable_value"`), err: "REPLICA IDENTITY FULL"},
		{name: "unavailable bytes", columns: "v BYTES", text: create(`"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`), err: "REPLICA IDENTITY FULL"},
		{name: "unavailable numbers", columns: "v ARRAY<INT>", err: "REPLICA IDENTITY FULL",
			text: create(`[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`)},
		{name: "schema change with no DDL", columns: "v INT", text: `{"ddl":null,"tableChanges":[]}` + create("1"), rows: `+I{"v":1}`},
		{name: "truncate", columns: "v INT", text: `{"op":"t"}`, err: "was truncated"},
		{name: "no before", columns: "v INT", text: `{"op":"d","before":null}`, err: "lacks its -D row"},
		{name: "plain row", columns: "v INT", text: "\n" + `{"v":1,"status":"paid"}`, err: "line 2: expected a Debezium change event"},
	}
	for i := range examples {
		examples[i].options.Format = input.Debezium
	}
	check(t, examples)
}

func TestEnvelopeSparesWaitingForTheEnd(t *testing.T) {
	stdin, w := io.Pipe()
	in, err := input.Open(nil, input.Options{Stdin: stdin, Format: input.Debezium})
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	event := enveloped(orderFields, orderEvent)
	go fmt.Fprint(w, event, event[:50])
	columns, err := in.Infer(t.Context())
	if err != nil || !columns.Equal(batchtest.Schema(t, orderColumns)) || !in.IsStream() {
		t.Fatalf("inferred %s, %v", columns, err)
	}
	go func() {
		fmt.Fprint(w, event[50:], strings.Repeat(event, 3))
		w.Close()
	}()
	count := 0
	for rows, err := range in.Read(t.Context(), columns) {
		if err != nil {
			t.Fatal(err)
		}
		count += rows.Batch.Len()
	}
	if count != 5 {
		t.Fatalf("got %d of 5 rows", count)
	}
}
