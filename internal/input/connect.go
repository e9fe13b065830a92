package input

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

const (
	connectDecimal  = "org.apache.kafka.connect.data.Decimal"
	variableDecimal = "io.debezium.data.VariableScaleDecimal"
	zonedTimestamp  = "io.debezium.time.ZonedTimestamp"
	// placeholder is what Debezium sends for a large value that an update left alone.
	placeholder = "__debezium_unavailable_value"

	day = 24 * time.Hour
	// beyondMillis is the year 10000 in milliseconds, so a larger count is of a finer unit.
	beyondMillis = 253_402_300_800_000
)

// unavailable has the placeholder as JSON, in the form that each type of column gives it.
var unavailable = []string{
	`"` + placeholder + `"`,
	`"` + base64.StdEncoding.EncodeToString([]byte(placeholder)) + `"`,
	`"` + hex.EncodeToString([]byte(placeholder)) + `"`,
	`"b68a35a7-17ad-35b3-af2a-ae46edb4545a"`, // the UUID of that name
	strings.ReplaceAll(fmt.Sprint([]rune(placeholder)), " ", ","),
	`{"` + placeholder + `":"` + placeholder + `"}`,
	strconv.Quote(`{"` + placeholder + `":"` + placeholder + `"}`),
}

var errUnavailable = errors.New("the event leaves the value out; set REPLICA IDENTITY FULL on the source table")

// isUnavailable looks at the next value of a change event.
func isUnavailable(c *cursor) bool {
	return slices.ContainsFunc(unavailable, func(form string) bool { return form[0] == c.kind() && c.takeIf(form) })
}

// temporal is a date or a time that is sent as a count.
type temporal struct {
	kind schema.Kind
	unit time.Duration
}

var temporals = map[string]temporal{
	"io.debezium.time.Date":                   {schema.Date, day},
	"io.debezium.time.Time":                   {schema.Time, time.Millisecond},
	"io.debezium.time.MicroTime":              {schema.Time, time.Microsecond},
	"io.debezium.time.NanoTime":               {schema.Time, time.Nanosecond},
	"io.debezium.time.Timestamp":              {schema.Timestamp, time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {schema.Timestamp, time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {schema.Timestamp, time.Nanosecond},
	"org.apache.kafka.connect.data.Date":      {schema.Date, day},
	"org.apache.kafka.connect.data.Time":      {schema.Time, time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {schema.Timestamp, time.Millisecond},
}

var connectKinds = map[string]schema.Kind{
	"boolean": schema.Boolean, "int8": schema.Int, "int16": schema.Int, "int32": schema.Int, "int64": schema.BigInt,
	"float": schema.Float, "float32": schema.Float, "double": schema.Double, "float64": schema.Double, "bytes": schema.Binary,
}

// connectSchema is a schema of Kafka Connect, which says how a value of an event is encoded.
// Outside change events it is nil.
type connectSchema struct {
	Type       string            `json:"type"`
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Parameters map[string]string `json:"parameters"`
	Fields     []*connectSchema  `json:"fields"`
	Items      *connectSchema    `json:"items"`
	Values     *connectSchema    `json:"values"`

	byField map[string]*connectSchema
}

// undeclared stands for the schema of an event that has none, whose encodings follow from the table's types.
var undeclared = &connectSchema{}

// parseRowSchema returns the schema of the rows in that of an event.
func parseRowSchema(text string) (*connectSchema, error) {
	if text == "" {
		return undeclared, nil
	}
	envelope := new(connectSchema)
	if err := json.Unmarshal([]byte(text), envelope); err != nil {
		return nil, fmt.Errorf("the event's schema is not one of Kafka Connect: %w", err)
	}
	row := envelope.field("after")
	if len(row.Fields) == 0 {
		return nil, errors.New(`the event's schema does not describe "after"`)
	}
	return row, nil
}

func (s *connectSchema) field(name string) *connectSchema {
	if s == nil || s == undeclared {
		return s
	}
	if s.byField == nil {
		s.byField = map[string]*connectSchema{}
		for _, f := range s.Fields {
			if f != nil {
				s.byField[f.Field] = f
			}
		}
	}
	return cmp.Or(s.byField[name], undeclared)
}

func (s *connectSchema) element() *connectSchema {
	if s == nil {
		return nil
	}
	return cmp.Or(s.Items, s.Values, undeclared)
}

func (s *connectSchema) parameter(name string, fallback int) int {
	if n, err := strconv.Atoi(s.Parameters[name]); err == nil {
		return n
	}
	return fallback
}

// columnType returns the type that holds the values. STRING stands in where Hudi has none.
func (s *connectSchema) columnType() schema.Type {
	t, isTemporal := temporals[s.Name]
	precision, scale := s.parameter("connect.decimal.precision", schema.MaxDecimalPrecision), s.parameter("scale", 0)
	switch {
	case isTemporal && t.unit == day:
		return schema.Type{Kind: schema.Date}
	case isTemporal && t.unit == time.Millisecond:
		return schema.Type{Kind: t.kind, Precision: schema.MillisecondPrecision}
	case isTemporal, s.Name == zonedTimestamp:
		return schema.Type{Kind: cmp.Or(t.kind, schema.Timestamp), Precision: schema.MaxTimePrecision}
	case s.Name == connectDecimal && precision > 0 && precision <= schema.MaxDecimalPrecision && scale >= 0 && scale <= precision:
		return schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale}
	case s.Name == connectDecimal, s.Name == variableDecimal:
	case s.Type == "array":
		return schema.ArrayOf(s.element().columnType(), true)
	case s.Type == "struct" && len(s.Fields) > 0:
		row := schema.Type{Kind: schema.Struct}
		for _, f := range s.Fields {
			f = cmp.Or(f, undeclared)
			row.Fields = append(row.Fields, schema.Field{Name: f.Field, Type: f.columnType(), Nullable: true})
		}
		return row
	}
	return schema.Type{Kind: cmp.Or(connectKinds[s.Type], schema.String)}
}

// decodeConnect adds a value of a change event, given as JSON.
func (p *parser) decodeConnect(n *node, v *batch.Vector, raw string, wire *connectSchema) error {
	t, isTemporal := temporals[wire.Name]
	kind := v.Type.Kind
	wantsTime := kind == schema.Date || kind == schema.Time || kind == schema.Timestamp
	count, err := int64(0), strconv.ErrSyntax
	if (isTemporal || wantsTime) && raw[0] != '"' {
		count, err = strconv.ParseInt(raw, 10, 64)
	}
	switch {
	case err == nil && isTemporal && wantsTime:
		return appendCount(v, count, t.unit, raw)
	case err == nil && isTemporal && kind == schema.String:
		typed := batch.NewVector(wire.columnType())
		if err := appendCount(typed, count, t.unit, raw); err != nil {
			return err
		}
		v.AppendBytes(typed.AppendText(nil, 0))
		return nil
	case err == nil && wire == undeclared && wantsTime:
		unit, err := p.undeclaredUnit(v, count)
		if err != nil {
			return err
		}
		return appendCount(v, count, unit, raw)
	case raw[0] == '"' && wire.Name == connectDecimal:
		return appendUnscaled(v, unquote(raw), wire.parameter("scale", 0))
	case raw[0] == '"' && wire == undeclared && kind == schema.Decimal:
		return p.appendUndeclaredDecimal(v, unquote(raw))
	case raw[0] == '{' && (wire.Name == variableDecimal || wire == undeclared && kind == schema.Decimal):
		var d struct {
			Scale int    `json:"scale"`
			Value string `json:"value"`
		}
		if json.Unmarshal([]byte(raw), &d) != nil {
			return invalid(v, raw, "expected a scale and a value")
		}
		return appendUnscaled(v, d.Value, d.Scale)
	default:
		return p.decodeScalar(n, v, raw)
	}
}

// undeclaredUnit follows the MySQL connector: TIME is in microseconds, and DATETIME in
// milliseconds up to a precision of 3 and in microseconds above.
func (p *parser) undeclaredUnit(v *batch.Vector, count int64) (time.Duration, error) {
	switch unit := p.source.in.options.EpochUnit; {
	case v.Type.Kind == schema.Date:
		return day, nil
	case v.Type.Kind == schema.Time:
		return time.Microsecond, nil
	case count/1000 >= beyondMillis || count/1000 <= -beyondMillis:
		return time.Nanosecond, nil
	case count >= beyondMillis || count <= -beyondMillis:
		return time.Microsecond, nil
	case v.Type.Precision <= schema.MillisecondPrecision || count == 0:
		return time.Millisecond, nil
	case unit != 0:
		return unit, nil
	default:
		return 0, fmt.Errorf("%d may be %s or %s; pass --epoch-unit ms or us", count,
			sinceEpoch(count, time.Millisecond).Format(time.DateOnly), sinceEpoch(count, time.Microsecond).Format(time.DateOnly))
	}
}

func appendCount(v *batch.Vector, count int64, unit time.Duration, raw string) error {
	if unit == day {
		if count != int64(int32(count)) {
			return invalid(v, raw, "it is out of range")
		}
		count, unit = count*secondsPerDay, time.Second
	}
	t := sinceEpoch(count, unit)
	if v.Type.Kind == schema.Time && (count < 0 || t.Unix() >= secondsPerDay) {
		return invalid(v, raw, "it is not within one day; declare the column as BIGINT to keep the count")
	}
	return appendMoment(v, t, raw)
}

// appendUnscaled adds a decimal that is sent as base64 of its big-endian unscaled value.
func appendUnscaled(v *batch.Vector, text string, scale int) error {
	const maxBytes, maxScale = 16, 1000
	unscaled, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(unscaled) == 0 || len(unscaled) > maxBytes || scale < -maxScale || scale > maxScale {
		return invalid(v, text, "expected base64 of a decimal of at most 38 digits")
	}
	d := batch.Decimal{Unscaled: batch.Int128FromBytes(unscaled), Scale: scale}
	if v.Type.Kind == schema.Decimal {
		return v.AppendDecimal(d)
	}
	return appendNumber(v, d.String())
}

func (p *parser) appendUndeclaredDecimal(v *batch.Vector, text string) error {
	mode := p.source.in.options.DecimalMode
	isBase64 := len(text)%4 == 0 && !strings.ContainsAny(text, ".-")
	if mode == 0 && isBase64 {
		asBytes, asText := batch.NewVector(v.Type), batch.NewVector(v.Type)
		if isBase64 = appendUnscaled(asBytes, text, v.Type.Scale) == nil; isBase64 && asText.Parse(text) == nil {
			return fmt.Errorf("%q may be base64 for %s; pass --decimal-mode precise or string", text, asBytes.Decimal(0))
		}
	}
	if mode == PreciseDecimals || mode == 0 && isBase64 {
		return appendUnscaled(v, text, v.Type.Scale)
	}
	return v.Parse(text)
}
