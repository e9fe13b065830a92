package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/schema"
)

var (
	plainTypes  = strings.Fields("boolean tinyint smallint int bigint float double string binary date timestamp")
	typeAliases = map[string]string{"integer": "int", "real": "float", "numeric": "decimal", "dec": "decimal"}
	maxLengths  = map[string]int32{"char": 255, "varchar": 65535}
)

func (p *parser) columns() []catalog.Column { return parenthesized(p, p.column) }

func (p *parser) column() catalog.Column {
	name := catalog.FoldName(p.name())
	var typ strings.Builder
	p.dataType(&typ, 0)
	if p.accept("COMMENT") {
		return catalog.NewColumn(name, typ.String(), p.text())
	}
	return catalog.Column{Name: name, Type: typ.String()}
}

// dataType reads a type and writes it as a metastore stores it: in lower case, without spaces.
func (p *parser) dataType(out *strings.Builder, depth int) {
	if depth > schema.MaxDepth {
		p.failAt(p.token.start, "the type is nested more than %d deep", schema.MaxDepth)
	}
	if p.token.kind != word {
		p.expected("a type")
		return
	}
	first := p.next()
	name := strings.ToLower(first.text)
	if meaning, alias := typeAliases[name]; alias {
		name = meaning
	}
	out.WriteString(name)
	switch name {
	case "array", "map", "struct", "uniontype":
		count := p.typeArguments(out, name == "struct", depth)
		if want := map[string]int{"array": 1, "map": 2}[name]; want > 0 && count != want {
			p.failAt(first.start, "%s takes %d types, not %d", name, want, count)
		}
	case "decimal":
		digits := []int32{10}
		if p.at("(") {
			digits = parenthesized(p, p.integer)
		}
		precision, scale := digits[0], append(digits, 0)[1]
		if len(digits) > 2 || precision < 1 || precision > schema.MaxDecimalPrecision || scale > precision {
			p.failAt(first.start, "decimal takes a precision of 1 to %d and a scale no greater", schema.MaxDecimalPrecision)
		}
		fmt.Fprintf(out, "(%d,%d)", precision, scale)
	case "char", "varchar":
		p.expect("(")
		length := p.integer()
		if length < 1 || length > maxLengths[name] {
			p.failAt(first.start, "%s takes a length of 1 to %d", name, maxLengths[name])
		}
		fmt.Fprintf(out, "(%d)", length)
		p.expect(")")
	case "double":
		p.accept("PRECISION")
	case "timestamp":
		if p.accept("WITH LOCAL TIME ZONE") {
			out.WriteString(" with local time zone")
		}
	default:
		if !slices.Contains(plainTypes, name) {
			p.failAt(first.start, "%.40q is not a type", first.text)
		}
	}
}

func (p *parser) typeArguments(out *strings.Builder, named bool, depth int) (count int) {
	p.expect("<")
	out.WriteByte('<')
	for count = 1; ; count++ {
		if named {
			if strings.ContainsAny(p.token.text, ",:<>()`") && p.token.kind == quotedName {
				p.failAt(p.token.start, "a metastore cannot store a field name that holds any of , : < > ( ) `")
			}
			out.WriteString(p.name() + ":")
			p.expect(":")
		}
		p.dataType(out, depth+1)
		p.textAfter("COMMENT") // a type's text has no place for it
		if !p.accept(",") {
			break
		}
		out.WriteByte(',')
	}
	p.expect(">")
	out.WriteByte('>')
	return count
}

func columnIndex(columns []catalog.Column, name string) int {
	return slices.IndexFunc(columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
}

// checkDistinct refuses what Hive's compiler refuses and its metastore would take.
func checkDistinct(table *catalog.Table) error {
	seen := map[string]bool{}
	for _, column := range AllColumns(table) {
		if seen[column.Name] {
			return catalog.Errorf(catalog.ErrInvalidObject, "table %s would have two columns named %s", table.TableName(), column.Name)
		}
		seen[column.Name] = true
	}
	return nil
}

// checkLayout refuses the partition keys and buckets that no engine could use.
func checkLayout(table *catalog.Table) error {
	for _, key := range table.PartitionKeys {
		if strings.Contains(key.Type, "<") {
			return catalog.Errorf(catalog.ErrInvalidObject, "the partition key %s must have a primitive type", key.Name)
		}
	}
	types, names := catalog.ColumnTypes(table.Storage.Columns), slices.Clone(table.Storage.BucketColumns)
	for _, column := range table.Storage.SortColumns {
		names = append(names, column.Name)
	}
	for _, name := range names {
		if len(types) > 0 && types[catalog.FoldName(name)] == "" {
			return noSuchColumn(table, name)
		}
	}
	return nil
}

// AllColumns returns a table's columns followed by its partition keys.
func AllColumns(table *catalog.Table) []catalog.Column {
	if table.Storage == nil {
		return table.PartitionKeys
	}
	return slices.Concat(table.Storage.Columns, table.PartitionKeys)
}
