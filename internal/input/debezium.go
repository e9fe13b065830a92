package input

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// debeziumBlock is change events, as Kafka Connect's JsonConverter writes the values of messages:
//
//	{"before": ROW, "after": ROW, "op": "c" | "r" | "u" | "d", ...}
//
// With schemas.enable that is the "payload" of an envelope, beside its "schema". A tombstone is null.
type debeziumBlock struct{ *jsonBlock }

// event holds the members of a change event as JSON. A member that is absent or null is empty.
type event struct {
	schema, op, before, after string
	// isNotice marks a tombstone, a heartbeat, a schema change or the edge of a transaction.
	isNotice bool
}

var (
	noticeKeys    = []string{"ddl", "tableChanges", "status"}
	heartbeatKeys = []string{"ts_ms", "ts_us", "ts_ns"}
	errNoEvent    = errors.New(`expected a Debezium change event, with "op" and "before" or "after"`)
)

// read is quick to pass over a schema that is the last one, as most of an event's text is.
func (e *event) read(c *cursor, lastSchema string, isPayload bool) error {
	if c.kind() != '{' {
		if e.isNotice = c.take() == "null"; !e.isNotice {
			return errNoEvent
		}
		return nil
	}
	onlyTimes := true
	err := c.members(func(name string) error {
		onlyTimes = onlyTimes && slices.Contains(heartbeatKeys, name)
		if name == "payload" && !isPayload {
			return e.read(c, "", true)
		} else if name == "schema" && c.takeIf(lastSchema) {
			e.schema = lastSchema
			return nil
		}
		switch raw := c.take(); {
		case raw == "null":
		case name == "schema":
			e.schema = raw
		case name == "op":
			e.op = raw
		case name == "before":
			e.before = raw
		case name == "after":
			e.after = raw
		case slices.Contains(noticeKeys, name):
			// A flattened row may have a column called status too, but no table behind it.
			e.isNotice = name != "status" || raw == `"BEGIN"` || raw == `"END"`
		}
		return nil
	})
	e.isNotice = e.isNotice || onlyTimes
	return err
}

// change is a row that an event adds or takes away.
type change struct {
	kind batch.RowKind
	row  string
}

func (e *event) changes() ([]change, error) {
	switch e.op {
	case `"c"`, `"r"`:
		return []change{{batch.Insert, e.after}}, nil
	case `"u"`:
		if e.before == "" {
			return []change{{batch.UpdateAfter, e.after}}, nil
		}
		return []change{{batch.UpdateBefore, e.before}, {batch.UpdateAfter, e.after}}, nil
	case `"d"`:
		return []change{{batch.Delete, e.before}}, nil
	case `"m"`: // a message in PostgreSQL's log, which belongs to no table
		return nil, nil
	case `"t"`:
		return nil, errors.New("the source table was truncated, which is not supported; drop the table and resume after this event")
	case "":
		if e.isNotice {
			return nil, nil
		}
		return nil, errNoEvent
	default:
		return nil, fmt.Errorf("the operation %.20s is unknown", e.op)
	}
}

// eachChange calls visit with a cursor at each row of each event.
func (b debeziumBlock) eachChange(visit func(row *cursor, kind batch.RowKind, wire *connectSchema, start int) error) error {
	var row cursor
	wire, lastSchema := undeclared, ""
	return b.each(func(c *cursor, start int) error {
		var e event
		if err := e.read(c, lastSchema, false); err != nil {
			return err
		}
		changes, err := e.changes()
		if err == nil && len(changes) > 0 && e.schema != lastSchema {
			lastSchema = e.schema
			wire, err = parseRowSchema(e.schema)
		}
		if err != nil {
			return err
		}
		for _, change := range changes {
			if change.row == "" {
				return fmt.Errorf("an event with op %s lacks its %s row", e.op, change.kind)
			}
			if err := visit(row.reset(change.row), change.kind, wire, start); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b debeziumBlock) convert(ctx context.Context, columns schema.Schema, seen *guess) (Rows, error) {
	if err := observeFirst(b, seen); err != nil {
		return Rows{}, err
	}
	d := newRowDecoder(ctx, b.source, columns, b.len())
	d.rows.Present = slices.Repeat([]bool{true}, len(columns))
	err := b.eachChange(func(row *cursor, kind batch.RowKind, wire *connectSchema, _ int) error {
		d.rows.Kinds = append(d.rows.Kinds, kind)
		return d.appendRow(row, wire)
	})
	return d.rows, err
}

func (b debeziumBlock) mayDeclare() bool { return b.source.pipe != nil }

func (b debeziumBlock) observe(table *guess) error {
	var declared *connectSchema
	err := b.eachChange(func(row *cursor, _ batch.RowKind, wire *connectSchema, start int) error {
		switch wire {
		case declared:
			return nil
		case undeclared:
			b.source.in.note("the events carry no schema, so dates and decimals stay as Debezium encodes them; pass --schema to have them decoded")
			return table.observeRow(row, spot{&b.excerpt, start})
		}
		declared = wire
		// A file may change its schema further on, but a stream cannot be waited for.
		if err := table.declare(wire.columnType().Fields); !errors.Is(err, errDeclared) || b.source.pipe != nil {
			return err
		}
		return nil
	})
	return err
}
