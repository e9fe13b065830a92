package filter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/skep-lake/skep/catalog"
)

// maxExpressionText bounds the literals of an expression, in which one may stand many times over.
const maxExpressionText = 32 << 20

var (
	comparisonClasses = map[string]Op{
		"OPEqual": Equal, "OPNotEqual": NotEqual, "OPLessThan": Less, "OPEqualOrLessThan": LessOrEqual,
		"OPGreaterThan": Greater, "OPEqualOrGreaterThan": GreaterOrEqual,
	}
	opposite = [...]Op{
		Equal: NotEqual, NotEqual: Equal, Less: GreaterOrEqual, LessOrEqual: Greater, Greater: LessOrEqual, GreaterOrEqual: Less,
		And: Or, Or: And, Null: notNull, notNull: Null,
	}
)

// ParseExpression reads a partition expression: one that Hive's query engine has serialized, or the text
// of a filter, which some of its tools send. It never returns nil for "everything". Errors are catalog.ErrMeta.
func ParseExpression(data []byte) (*Expr, error) {
	if len(data) == 0 || data[0] != 1 {
		e, err := Parse(string(data))
		if e == nil && err == nil {
			err = catalog.Errorf(catalog.ErrMeta, "the partition expression is empty")
		}
		return e, err
	}
	var t translator
	var e *Expr
	root, err := readKryo(data)
	if err == nil {
		e = t.predicate(root, false)
		err = t.err
	}
	if err != nil {
		return nil, catalog.Errorf(catalog.ErrMeta, "cannot use the serialized partition expression: %v. Name the partitions, or send a filter as text", err)
	}
	return e, nil
}

// A translator makes a filter of Hive's objects, which may share parts or hold themselves.
type translator struct {
	parser
	depth, visits, textSize int
}

func (o *object) is(class string) bool { return o != nil && o.class == class }

func (t *translator) refuse(why string) *Expr {
	t.stop(errors.New(why))
	return &Expr{}
}

// predicate moves each "not" down into the comparisons. As in SQL, a null fails both one and its opposite,
// but for a text key's, which compares as the default partition's name.
func (t *translator) predicate(call *object, negated bool) *Expr {
	t.depth++
	defer func() { t.depth-- }()
	if t.visits++; t.visits > maxObjects || t.depth > maxNesting {
		return t.refuse("it is too large, or nested too deep")
	}
	if !call.is(callClass) || call.parts[0] == nil || call.parts[1] == nil || t.err != nil {
		return t.refuse("a part of it is not a condition")
	}
	args, function := call.parts[0].parts, call.parts[1]
	as := func(op Op) Op {
		if negated {
			return opposite[op]
		}
		return op
	}
	switch name := strings.TrimPrefix(function.class, functionPackage); {
	case comparisonClasses[name] != 0 && len(args) == 2 && args[1].is(columnClass):
		return t.comparison(args[1], as(mirrored[comparisonClasses[name]]), args[0])
	case comparisonClasses[name] != 0 && len(args) == 2:
		return t.comparison(args[0], as(comparisonClasses[name]), args[1])
	case name == "OPAnd" && len(args) > 0:
		return t.joinAll(as(And), args, func(arg *object) *Expr { return t.predicate(arg, negated) })
	case name == "OPOr" && len(args) > 0:
		return t.joinAll(as(Or), args, func(arg *object) *Expr { return t.predicate(arg, negated) })
	case name == "OPNot" && len(args) == 1:
		return t.predicate(args[0], !negated)
	case name == "OPNull" && len(args) == 1:
		return t.compare(t.column(args[0]), as(Null), token{})
	case name == "OPNotNull" && len(args) == 1:
		return t.compare(t.column(args[0]), as(notNull), token{})
	case name == "In" && len(args) > 1:
		return t.joinAll(as(Or), args[1:], func(value *object) *Expr { return t.comparison(args[0], as(Equal), value) })
	case name == "Between" && len(args) == 4 && t.constant(args[0]).kind == tokenWord:
		negated = negated != t.constant(args[0]).is("true")
		return t.join(as(And), t.comparison(args[1], as(GreaterOrEqual), args[2]), t.comparison(args[1], as(LessOrEqual), args[3]))
	case name == "Bridge" && len(args) == 2 && !negated && function.parts[0].text() == "org.apache.hadoop.hive.ql.udf.UDFLike":
		return t.like(t.comparison(args[0], Like, args[1]))
	default:
		return t.refuse(fmt.Sprintf("skep does not evaluate this use of %.100q", name))
	}
}

func (t *translator) joinAll(op Op, args []*object, term func(*object) *Expr) (all *Expr) {
	for _, arg := range args {
		if all = t.join(op, all, term(arg)); t.err != nil {
			break
		}
	}
	return all
}

func (t *translator) comparison(column *object, op Op, constant *object) *Expr {
	e := t.compare(t.column(column), op, t.constant(constant))
	if t.textSize += len(e.Key) + len(e.Value); t.textSize > maxExpressionText {
		return t.refuse("its values are too large")
	}
	return e
}

var likeToFilter = strings.NewReplacer("%", ".*", "_", ".")

// like takes a comparison with SQL's pattern. A filter's has no way to say a dot, or "_*".
func (t *translator) like(e *Expr) *Expr {
	if strings.ContainsAny(e.Value, `.*\`) {
		return t.refuse(`a pattern in it holds ".", "*" or "\"`)
	}
	e.Value = likeToFilter.Replace(e.Value)
	return e
}

func (o *object) text() string {
	if o == nil {
		return ""
	}
	return o.literal.text
}

const notKeyAndValue = "it compares something other than a partition key with a value"

func (t *translator) column(o *object) string {
	if !o.is(columnClass) {
		t.refuse(notKeyAndValue)
		return ""
	}
	return o.parts[0].text()
}

func (t *translator) constant(o *object) token {
	var value *object
	if o.is(constantClass) {
		value = o.parts[1]
	}
	if value.is(varcharClass) || value.is(dateClass) {
		value = value.parts[0]
	}
	if value == nil || value.literal.kind == tokenEnd {
		t.refuse(notKeyAndValue)
		return token{}
	}
	return value.literal
}
