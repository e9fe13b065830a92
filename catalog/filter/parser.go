// Package filter reads the metastore's language of partition and table filters.
//
//	filter     = conjunct {"or" conjunct}
//	conjunct   = term {"and" term}
//	term       = "(" filter ")" | key comparison literal | literal comparison key
//	           | key "like" string | key ["not"] "between" literal "and" literal
//	           | "(" key ")" ["not"] "in" "(" literal {"," literal} ")"
//	           | "(" "struct" "(" key {"," key} ")" ")" ["not"] "in" "(" tuple {"," tuple} ")"
//	tuple      = "const" "struct" "(" literal {"," literal} ")"
//	comparison = "=" | "!=" | "<>" | "<" | "<=" | ">" | ">="
package filter

import (
	"fmt"

	"github.com/skep-lake/skep/catalog"
)

const (
	// maxParentheses is high because engines wrap each step of a long chain of "or".
	maxParentheses = 50_000
	// maxDepth bounds how often "and" and "or" alternate.
	maxDepth = 200
	maxTerms = 500_000
)

// Op is what an [Expr] does.
type Op uint8

// The operators.
const (
	Equal Op = iota + 1
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	Like
	And
	Or
	// Null holds if a value is not of its key's type. Only a serialized expression can say it.
	Null
	// notNull does not outlast [Expr.Bind].
	notNull
)

var (
	comparisons = map[string]Op{"=": Equal, "!=": NotEqual, "<>": NotEqual, "<": Less, "<=": LessOrEqual, ">": Greater, ">=": GreaterOrEqual}
	mirrored    = [...]Op{Equal: Equal, NotEqual: NotEqual, Less: Greater, LessOrEqual: GreaterOrEqual, Greater: Less, GreaterOrEqual: LessOrEqual}
)

// Expr compares a key with a value, or joins two or more terms, none of which has the same Op.
type Expr struct {
	Op    Op
	Terms []*Expr
	Key   string
	Value string
	// Index is the key's position among the partition keys, once bound.
	Index int

	literal tokenKind
	depth   int
}

// Quoted reports whether the value was written as a string.
func (e *Expr) Quoted() bool { return e.literal == tokenString }

// Comparisons visits each comparison in e until visit returns an error.
func (e *Expr) Comparisons(visit func(*Expr) error) error {
	if e.Terms == nil {
		return visit(e)
	}
	for _, term := range e.Terms {
		if err := term.Comparisons(visit); err != nil {
			return err
		}
	}
	return nil
}

// Conjuncts returns the terms that must all hold.
func (e *Expr) Conjuncts() []*Expr {
	if e.Op == And {
		return e.Terms
	}
	return []*Expr{e}
}

// Parse returns nil for the empty filter, which matches everything. Errors are catalog.ErrMeta.
func Parse(text string) (*Expr, error) {
	p := parser{text: text}
	if p.advance(); p.token.kind == tokenEnd {
		return nil, nil
	}
	e := p.filter()
	if p.token.kind != tokenEnd {
		p.fail(`"and", "or" or the end`)
	}
	if p.err != nil {
		return nil, catalog.Errorf(catalog.ErrMeta, "Error parsing partition filter: %v", p.err)
	}
	return e, nil
}

// After its first error, a parser sees only the end of the text.
type parser struct {
	text        string
	token       token
	next        int
	open, terms int
	err         error
}

func (p *parser) advance() token {
	current := p.token
	p.token, p.next = lex(p.text, p.next)
	return current
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err = err
	}
	p.token, p.next = token{}, len(p.text)
}

func (p *parser) fail(expected string) {
	if p.err == nil && p.token.kind == tokenEnd {
		p.stop(fmt.Errorf("expected %s at the end", expected))
	} else if p.err == nil {
		p.stop(fmt.Errorf("expected %s at position %d, before %.30q", expected, p.token.pos+1, p.text[p.token.pos:]))
	}
}

func (p *parser) accept(text string) bool {
	found := p.token.is(text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(texts ...string) {
	for _, text := range texts {
		if !p.accept(text) {
			p.fail(`"` + text + `"`)
		}
	}
}

func (p *parser) filter() *Expr {
	e := p.conjunct()
	for p.accept("or") {
		e = p.join(Or, e, p.conjunct())
	}
	return e
}

func (p *parser) conjunct() *Expr {
	e := p.term()
	for p.accept("and") {
		e = p.join(And, e, p.term())
	}
	return e
}

// join flattens as it goes, always adding to the longer list so that any nesting takes linear time.
func (p *parser) join(op Op, a, b *Expr) *Expr {
	if a == nil {
		return b
	}
	if b.Op == op && (a.Op != op || len(b.Terms) > len(a.Terms)) {
		a, b = b, a
	}
	if a.Op != op {
		a = &Expr{Op: op, Terms: []*Expr{a}, depth: a.depth + 1}
	}
	if b.Op == op {
		a.Terms, a.depth = append(a.Terms, b.Terms...), max(a.depth, b.depth)
	} else {
		a.Terms, a.depth = append(a.Terms, b), max(a.depth, b.depth+1)
	}
	if a.depth > maxDepth {
		p.stop(fmt.Errorf(`"and" and "or" are nested more than %d deep`, maxDepth))
	}
	return a
}

func (p *parser) term() *Expr {
	if p.accept("(") {
		return p.parenthesized()
	}
	if p.token.kind != tokenWord {
		value := p.literal()
		op := mirrored[p.comparison()]
		return p.compare(p.key(), op, value)
	}
	key := p.key()
	switch {
	case p.accept("like"):
		return p.compare(key, Like, p.literal())
	case p.token.is("in"):
		p.fail(`a comparison (a list is written "(key) in (...)")`)
	case p.token.is("not") || p.token.is("between"):
		negated := p.accept("not")
		p.expect("between")
		low := p.literal()
		p.expect("and")
		if negated {
			return p.join(Or, p.compare(key, Less, low), p.compare(key, Greater, p.literal()))
		}
		return p.join(And, p.compare(key, GreaterOrEqual, low), p.compare(key, LessOrEqual, p.literal()))
	}
	op := p.comparison()
	return p.compare(key, op, p.literal())
}

func (p *parser) parenthesized() *Expr {
	after, _ := lex(p.text, p.next)
	if p.token.kind == tokenWord && (after.is(")") || after.is("(") && p.token.is("struct")) {
		return p.list(after.is("("))
	}
	if p.open++; p.open > maxParentheses {
		p.stop(fmt.Errorf("parentheses are nested more than %d deep", maxParentheses))
	}
	e := p.filter()
	p.open--
	p.expect(")")
	return e
}

// list reads both forms of "in", after their first parenthesis.
func (p *parser) list(tuples bool) *Expr {
	if tuples {
		p.expect("struct", "(")
	}
	keys := []string{p.key()}
	for tuples && p.accept(",") {
		keys = append(keys, p.key())
	}
	if tuples {
		p.expect(")")
	}
	p.expect(")")
	outer, inner, op := Or, And, Equal
	if p.accept("not") {
		outer, inner, op = And, Or, NotEqual
	}
	p.expect("in", "(")
	var all *Expr
	for more := true; more; more = p.accept(",") {
		if tuples {
			p.expect("const", "struct", "(")
		}
		var one *Expr
		for i, key := range keys {
			if i > 0 {
				p.expect(",")
			}
			one = p.join(inner, one, p.compare(key, op, p.literal()))
		}
		if tuples {
			p.expect(")")
		}
		all = p.join(outer, all, one)
	}
	p.expect(")")
	return all
}

func (p *parser) key() string {
	if p.token.kind != tokenWord {
		p.fail("a key")
	}
	return p.advance().text
}

func (p *parser) comparison() Op {
	op := comparisons[p.token.text]
	if op == 0 || p.token.kind != tokenSymbol {
		p.fail("a comparison")
	}
	p.advance()
	return op
}

func (p *parser) literal() token {
	switch t := p.token; {
	case t.kind == tokenString, t.kind == tokenNumber, t.kind == tokenDate, t.is("true"), t.is("false"):
	default:
		p.fail("a string, number or date")
	}
	return p.advance()
}

func (p *parser) compare(key string, op Op, value token) *Expr {
	if p.terms++; p.terms > maxTerms {
		p.stop(fmt.Errorf("it has more than %d comparisons", maxTerms))
	}
	return &Expr{Op: op, Key: key, Value: value.text, literal: value.kind}
}
