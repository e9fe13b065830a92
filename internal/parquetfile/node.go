package parquetfile

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skep-lake/skep/catalog/schema"
)

// node ties a field of the model to the file. The tree has the shape of the field's vector: Parquet's
// wrapper groups are gone.
type node struct {
	schema.Field
	levels
	children []*node

	// The rest describes a leaf.
	index int // among the chunks of a row group
	path  []string
	// repetitions are those of the fields on the path, which give the levels their meaning.
	repetitions []format.FieldRepetitionType
	physical    format.Type
	size        int // of a stored value in bytes; 0 for booleans and byte arrays
	decode      plainDecoder
	// signed is set where a signed comparison of stored numbers gives the type's order, and unordered
	// where the format defines no order.
	signed, unordered bool
}

func (n *node) name() string { return strings.Join(n.path, ".") }

func (n *node) isLeaf() bool { return len(n.children) == 0 }

func fieldsOf(nodes []*node) schema.Schema {
	fields := make(schema.Schema, len(nodes))
	for i, n := range nodes {
		fields[i] = n.Field
	}
	return fields
}

// levels say how to find a node's rows among the pairs of repetition and definition level of any leaf
// under it. A pair starts a row if its repetition is at most rep and its definition at least rowDef.
// That row is null if the definition is less than def.
type levels struct{ rep, rowDef, def int32 }

// repeated returns the levels of the elements of a list that has levels l.
func (l levels) repeated() levels { return levels{rep: l.rep + 1, rowDef: l.def + 1, def: l.def + 1} }

// element is a field as the file declares it.
type element struct {
	*format.SchemaElement
	parent   *element
	children []*element
}

func (e *element) isRepeated() bool { return e.RepetitionType.V == format.Repeated }

func (e *element) path() []string {
	if e.parent == nil {
		return nil
	}
	return append(e.parent.path(), e.Name)
}

func (e *element) repetitions() []format.FieldRepetitionType {
	if e.parent == nil {
		return nil
	}
	return append(e.parent.repetitions(), e.RepetitionType.V)
}

// schemaParser turns the footer's depth-first list of fields into nodes.
type schemaParser struct {
	rest   []format.SchemaElement
	leaves []*node
}

func parseSchema(elements []format.SchemaElement) (columns, leaves []*node, err error) {
	p := schemaParser{rest: elements}
	root, err := p.element(nil, 0)
	if err != nil {
		return nil, nil, err
	}
	if len(p.rest) > 0 {
		return nil, nil, corrupt("its schema has fields outside the root")
	}
	return p.fields(root.children, levels{}), p.leaves, nil
}

func (p *schemaParser) element(parent *element, depth int) (*element, error) {
	if len(p.rest) == 0 {
		return nil, corrupt("its schema is cut short")
	}
	if depth > 2*schema.MaxDepth+1 { // a list takes two levels
		return nil, fmt.Errorf("types nest more than %d deep", schema.MaxDepth)
	}
	e := &element{SchemaElement: &p.rest[0], parent: parent}
	p.rest = p.rest[1:]
	for range e.NumChildren.V {
		child, err := p.element(e, depth+1)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	switch {
	case parent == nil || len(e.children) > 0:
	case !e.Type.Valid:
		return nil, fmt.Errorf("%s is a group with no fields, which is not supported", strings.Join(e.path(), "."))
	case e.Type.V < format.Boolean || e.Type.V > format.FixedLenByteArray,
		e.Type.V == format.FixedLenByteArray && (e.TypeLength.V <= 0 || e.TypeLength.V > maxPageSize):
		return nil, corrupt("%s has no valid type", strings.Join(e.path(), "."))
	}
	return e, nil
}

func (p *schemaParser) fields(elements []*element, parent levels) []*node {
	nodes := make([]*node, len(elements))
	for i, e := range elements {
		nodes[i] = p.field(e, parent)
	}
	return nodes
}

// field applies an element's repetition.
func (p *schemaParser) field(e *element, l levels) *node {
	var n *node
	switch e.RepetitionType.V {
	case format.Repeated:
		n = listNode(l, p.value(e, l.repeated()))
	case format.Optional:
		l.def++
		n = p.value(e, l)
		n.Nullable = true
	default:
		n = p.value(e, l)
	}
	n.Name = e.Name
	return n
}

// value applies an element's type.
func (p *schemaParser) value(e *element, l levels) *node {
	if len(e.children) == 0 {
		n := &node{levels: l, index: len(p.leaves), path: e.path(), repetitions: e.repetitions(), physical: e.Type.V, size: storedSize(e.SchemaElement)}
		n.Type, n.decode = leafType(e.SchemaElement)
		n.signed = isSigned(e.SchemaElement)
		n.unordered = n.physical == format.Int96 || e.ConvertedType.V == deprecated.Interval
		p.leaves = append(p.leaves, n)
		return n
	}
	if entry := e.children[0]; len(e.children) == 1 && entry.isRepeated() {
		switch logicalType(e.SchemaElement).(type) {
		case *format.ListType:
			if isTwoLevel(e, entry) {
				return listNode(l, p.value(entry, l.repeated()))
			}
			return listNode(l, p.field(entry.children[0], l.repeated()))
		case *format.MapType:
			switch len(entry.children) {
			case 1: // a map without values is a list of its keys
				return listNode(l, p.field(entry.children[0], l.repeated()))
			case 2:
				pair := p.fields(entry.children, l.repeated())
				return nestedNode(schema.MapOf(pair[0].Type, pair[1].Type, pair[1].Nullable), l, pair)
			}
		}
	}
	fields := p.fields(e.children, l)
	return nestedNode(schema.Type{Kind: schema.Struct, Fields: fieldsOf(fields)}, l, fields)
}

// isTwoLevel reports whether a list's repeated field is the element itself, by the backward-compatibility
// rules of the format's LogicalTypes.md.
func isTwoLevel(list, entry *element) bool {
	return len(entry.children) != 1 || entry.children[0].isRepeated() || entry.Name == "array" || entry.Name == list.Name+"_tuple"
}

func listNode(l levels, element *node) *node {
	return nestedNode(schema.ArrayOf(element.Type, element.Nullable), l, []*node{element})
}

func nestedNode(t schema.Type, l levels, children []*node) *node {
	return &node{Field: schema.Field{Type: t}, levels: l, children: children}
}

func storedSize(e *format.SchemaElement) int {
	switch e.Type.V {
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return int(e.TypeLength.V)
	default:
		return 0
	}
}

func isSigned(e *format.SchemaElement) bool {
	if integer, ok := logicalType(e).(*format.IntType); ok {
		return integer.IsSigned
	}
	return e.Type.V != format.Int96 && e.Type.V != format.ByteArray && e.Type.V != format.FixedLenByteArray
}

var (
	millis = format.TimeUnit{Value: &format.MilliSeconds{}}
	micros = format.TimeUnit{Value: &format.MicroSeconds{}}
)

// convertedTypes gives the meaning of the annotations that came before logical types.
var convertedTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8:            &format.StringType{},
	deprecated.Enum:            &format.EnumType{},
	deprecated.Json:            &format.JsonType{},
	deprecated.List:            &format.ListType{},
	deprecated.Map:             &format.MapType{},
	deprecated.MapKeyValue:     &format.MapType{},
	deprecated.Date:            &format.DateType{},
	deprecated.TimeMillis:      &format.TimeType{IsAdjustedToUTC: true, Unit: millis},
	deprecated.TimeMicros:      &format.TimeType{IsAdjustedToUTC: true, Unit: micros},
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: millis},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: micros},
	deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
	deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
	deprecated.Uint8:           &format.IntType{BitWidth: 8},
	deprecated.Uint16:          &format.IntType{BitWidth: 16},
	deprecated.Uint32:          &format.IntType{BitWidth: 32},
	deprecated.Uint64:          &format.IntType{BitWidth: 64},
}

// logicalType returns an element's annotation, or nil.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.ConvertedType.V == deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	default:
		return convertedTypes[e.ConvertedType.V]
	}
}
