package filter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/internal/kryo"
)

// Hive's query engine serializes an expression with Kryo: version 3 or 4 in Hive 2 and 3, and 5 in Hive 4.
// The bytes name classes but not their fields, so only the classes of [layouts] can be read. Nothing is
// instantiated or run.
//
//	reference  0 for null | 1 and the object | the number of an earlier object + 2
//	object     its fields in order of name. A field starts with a class unless its type is final.

const (
	maxObjects = 1_000_000
	maxNesting = 4_000
)

// An object is a Java object: its fields that are objects, its elements, or a literal.
type object struct {
	class   string
	parts   []*object
	literal token
}

// A fieldKind says how a field is written.
type fieldKind uint8

const (
	objectField fieldKind = iota
	stringField
	enumField
	bytesField
	localDateField
	// These are read past, and are not among an object's parts.
	byteField
	shortField
	varintField
)

const (
	planPackage      = "org.apache.hadoop.hive.ql.plan."
	functionPackage  = "org.apache.hadoop.hive.ql.udf.generic.GenericUDF"
	serdePackage     = "org.apache.hadoop.hive.serde2."
	inspectorPackage = serdePackage + "objectinspector."

	callClass     = planPackage + "ExprNodeGenericFuncDesc"
	columnClass   = planPackage + "ExprNodeColumnDesc"
	constantClass = planPackage + "ExprNodeConstantDesc"
	varcharClass  = "org.apache.hadoop.hive.common.type.HiveVarchar"
	dateClass     = "org.apache.hadoop.hive.common.type.Date"
	stringClass   = "string"
	sqlDateClass  = "java.sql.Date"
)

// layouts is the same in Hive 2.3, 3.1 and 4.0. Inspectors and writables are what a function keeps from
// its last evaluation: they say nothing, but must be read past.
var layouts = func() map[string][]fieldKind {
	all := map[string][]fieldKind{
		callClass:     {objectField, objectField, byteField, objectField},            // arguments, function, sorted, type
		columnClass:   {stringField, byteField, byteField, stringField, objectField}, // name, two flags, table, type
		constantClass: {objectField, objectField},                                    // type, value
		varcharClass:  {stringField},
		dateClass:     {localDateField},

		functionPackage + "In":      {objectField, byteField},
		functionPackage + "Between": {objectField, objectField, objectField, objectField},
		functionPackage + "Bridge":  {byteField, stringField, stringField}, // operator, class, name

		serdePackage + "typeinfo.PrimitiveTypeInfo": {stringField},
		serdePackage + "typeinfo.VarcharTypeInfo":   {varintField, stringField},
		serdePackage + "io.ByteWritable":            {byteField},
		serdePackage + "io.ShortWritable":           {shortField},
		serdePackage + "io.DateWritable":            {varintField},
		serdePackage + "io.DateWritableV2":          {objectField},
		"org.apache.hadoop.io.BooleanWritable":      {byteField},
		"org.apache.hadoop.io.IntWritable":          {varintField},
		"org.apache.hadoop.io.LongWritable":         {varintField},
		"org.apache.hadoop.io.Text":                 {bytesField, varintField},
	}
	for name := range comparisonClasses {
		all[functionPackage+name] = []fieldKind{objectField, enumField, stringField, stringField, objectField}
	}
	for _, name := range []string{"OPAnd", "OPOr", "OPNot", "OPNull", "OPNotNull"} {
		all[functionPackage+name] = []fieldKind{objectField}
	}
	for _, typ := range []string{"Boolean", "Byte", "Short", "Int", "Long", "String", "HiveVarchar", "Date"} {
		all[inspectorPackage+"primitive.Writable"+typ+"ObjectInspector"] = []fieldKind{objectField}
		all[inspectorPackage+"primitive.WritableConstant"+typ+"ObjectInspector"] = []fieldKind{objectField, objectField}
	}
	return all
}()

type kryoReader struct {
	*kryo.Input
	version5 bool
	// seen holds the objects that a reference may name.
	seen         []*object
	count, depth int
}

func readKryo(data []byte) (*object, error) {
	// Hive 4 names the class of the whole, where the older ones go straight to a reference.
	r := kryoReader{Input: kryo.NewInput(data), version5: len(data) > 1 && data[1] == 0}
	class := callClass
	if r.version5 {
		class = r.class()
	}
	root := r.object(class)
	return root, r.End()
}

func (r *kryoReader) short() int16 {
	if r.version5 {
		return int16(binary.LittleEndian.Uint16(r.Fixed(2)))
	}
	return int16(binary.BigEndian.Uint16(r.Fixed(2)))
}

// class knows one of the classes that Hive registers. Hive 4 has its own class for dates.
func (r *kryoReader) class() string {
	return r.Class(func(id uint64) string {
		if id == 10 && !r.version5 {
			return sqlDateClass
		}
		return "a timestamp or another registered class"
	})
}

// object returns nil for null.
func (r *kryoReader) object(class string) *object {
	if r.count++; r.count > maxObjects || r.depth > maxNesting {
		r.Fail(fmt.Errorf("it has more than %d objects, or nests them more than %d deep", maxObjects, maxNesting))
	}
	if class == "" || r.Err() != nil {
		return nil
	}
	if literal, ok := r.primitive(class); ok {
		return &object{class: class, literal: literal}
	}
	switch reference := r.Uvarint(); {
	case reference == 0:
		return nil
	case reference == 1:
		o := &object{class: class}
		r.seen = append(r.seen, o)
		r.depth++
		r.fill(o)
		r.depth--
		return o
	case reference-2 < uint64(len(r.seen)) && r.seen[reference-2].class == class:
		return r.seen[reference-2]
	}
	r.Fail(kryo.ErrDamaged)
	return nil
}

func (r *kryoReader) primitive(class string) (token, bool) {
	var n int64
	switch class {
	case "boolean":
		return token{kind: tokenWord, text: strconv.FormatBool(r.Byte() != 0)}, true
	case "byte":
		n = int64(int8(r.Byte()))
	case "short":
		n = int64(r.short())
	case "int", "long":
		n = r.Varint()
	default:
		return token{}, false
	}
	return token{kind: tokenNumber, text: strconv.FormatInt(n, 10)}, true
}

func (r *kryoReader) fill(o *object) {
	switch o.class {
	case stringClass:
		o.literal = token{kind: tokenString, text: r.Text()}
	case "enum":
		r.Uvarint()
	case "byte[]":
		r.Bytes(r.Uvarint() - 1)
	case "java.time.LocalDate":
		o.literal = r.localDate()
	case sqlDateClass:
		o.literal = r.sqlDate()
	case "java.util.ArrayList", "java.util.LinkedList":
		r.list(o)
	case "[L" + inspectorPackage + "ObjectInspector;":
		r.elements(o, r.Uvarint()-1, r.class)
	default:
		layout, known := layouts[o.class]
		if !known {
			r.Fail(fmt.Errorf("skep does not evaluate %.100q", o.class[strings.LastIndexByte(o.class, '.')+1:]))
		}
		for _, kind := range layout {
			r.field(o, kind)
		}
	}
}

var finalClasses = [...]string{stringField: stringClass, enumField: "enum", bytesField: "byte[]", localDateField: "java.time.LocalDate"}

func (r *kryoReader) field(o *object, kind fieldKind) {
	switch {
	case kind == byteField:
		r.Byte()
	case kind == shortField:
		r.short()
	case kind == varintField:
		r.Uvarint()
	case kind == enumField && r.version5: // which gives enums no references
		if r.Byte() != 0 {
			r.Uvarint()
		}
	case kind == objectField:
		o.parts = append(o.parts, r.object(r.class()))
	default:
		o.parts = append(o.parts, r.object(finalClasses[kind]))
	}
}

func (r *kryoReader) list(o *object) {
	if !r.version5 {
		r.elements(o, r.Uvarint(), r.class)
	} else if n, alike := r.Flagged(); alike {
		class := r.class()
		r.Byte() // whether some are null
		r.elements(o, n-1, func() string { return class })
	} else {
		r.elements(o, n-1, r.class)
	}
}

func (r *kryoReader) elements(o *object, n uint64, class func() string) {
	for ; n > 0 && r.Err() == nil; n-- {
		o.parts = append(o.parts, r.object(class()))
	}
}

func (r *kryoReader) localDate() token {
	var year, month, day int64
	if r.version5 {
		year, month, day = int64(r.Uvarint()), int64(r.Byte()), int64(r.Byte())
	} else {
		day, month, year = int64(r.short()), int64(r.short()), r.Varint()
	}
	return token{kind: tokenDate, text: fmt.Sprintf("%04d-%02d-%02d", year, month, day)}
}

// sqlDate is Hive 2's date: the instant of midnight in the client's time zone, which is not sent. Only
// zones from UTC-9:30 to UTC+11:45 can be told from those a day apart.
func (r *kryoReader) sqlDate() token {
	midnight := time.UnixMilli(int64(binary.BigEndian.Uint64(r.Fixed(8)))).UTC()
	date := midnight.Round(24 * time.Hour)
	if offset := date.Sub(midnight); offset <= -10*time.Hour || offset >= 12*time.Hour || offset%(15*time.Minute) != 0 {
		r.Fail(errors.New("the day of a date in it depends on the client's time zone"))
	}
	return token{kind: tokenDate, text: date.Format(time.DateOnly)}
}
