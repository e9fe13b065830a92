package input

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/options"
)

// skipped stands for the position of an input column that is left out.
const skipped = -1

var errNull = errors.New("it needs a value, and has none")

// metaColumns are Hudi's own, which the writer fills afresh.
var metaColumns = []string{
	"_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key", "_hoodie_partition_path", "_hoodie_file_name",
}

func isNamePart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

func words(name string) []string {
	return strings.FieldsFunc(norm.NFKC.String(name), func(r rune) bool { return !isNamePart(r) })
}

// fold returns what "First Name", first_name and firstName have in common.
func fold(name string) string { return strings.ToLower(strings.Join(words(name), "")) }

func isIdentifier(name string) bool {
	for i, r := range name {
		if r != '_' && !isNamePart(r) || i == 0 && unicode.IsDigit(r) {
			return false
		}
	}
	return name != ""
}

// ColumnName returns a name that Avro and Hive accept: the given one, or its words in snake case.
func ColumnName(name string) string {
	if name = strings.TrimSpace(name); isIdentifier(name) {
		return name
	}
	if name = strings.ToLower(strings.Join(words(name), "_")); isIdentifier(name) {
		return name
	}
	return "_" + name
}

func (o *Options) skips(name string) bool {
	return slices.Contains(metaColumns, name) ||
		slices.ContainsFunc(o.SkipColumns, func(skip string) bool { return strings.EqualFold(ColumnName(skip), ColumnName(name)) })
}

// matcher finds the fields that the input's names mean.
type matcher struct {
	fields  schema.Schema
	options *Options // nil for the fields of a nested row, which cannot be skipped
	found   map[string]int
	folded  map[string][]int
}

func newMatcher(fields schema.Schema, options *Options) *matcher {
	m := &matcher{fields: fields, options: options, found: make(map[string]int, len(fields))}
	for i, f := range fields {
		if options == nil || !options.skips(f.Name) {
			m.found[f.Name] = i
		}
	}
	return m
}

// find returns the position of a field, or skipped.
func (m *matcher) find(name string) (int, error) {
	i, known := m.found[name]
	if known {
		return i, nil
	}
	if m.options != nil && m.options.skips(name) {
		i = skipped
	} else if i = m.findLoosely(name); i < 0 {
		return 0, m.unknown(name)
	}
	m.found[name] = i
	return i, nil
}

func (m *matcher) findLoosely(name string) int {
	if m.folded == nil {
		m.folded = map[string][]int{}
		for i, f := range m.fields {
			m.folded[fold(f.Name)] = append(m.folded[fold(f.Name)], i)
		}
	}
	switch alike := m.folded[fold(name)]; len(alike) {
	case 0:
		return -1
	case 1:
		return alike[0]
	default:
		return m.fields.Index(ColumnName(name))
	}
}

func (m *matcher) unknown(name string) error {
	nearest := options.Nearest(fmt.Sprintf("%.100s", ColumnName(name)), m.fields.Names())
	if m.options == nil {
		return fmt.Errorf("it has no field %.60q (the nearest is %s)", name, nearest)
	}
	return fmt.Errorf("the table has no column %.60q (the nearest is %s); add it with --schema, or leave it out with --skip-columns", name, nearest)
}

// bind returns the position in the table of each named column, and which columns of the table are named.
func (o *Options) bind(names []string, columns schema.Schema) (targets []int, present []bool, err error) {
	m := newMatcher(columns, o)
	targets, present = make([]int, len(names)), make([]bool, len(columns))
	for i, name := range names {
		if targets[i] = skipped; name == "" {
			continue
		}
		if targets[i], err = m.find(name); err != nil {
			return nil, nil, err
		}
		if c := targets[i]; c != skipped {
			if present[c] {
				return nil, nil, fmt.Errorf("both %q and %q name column %s", names[slices.Index(targets, c)], name, columns[c].Name)
			}
			present[c] = true
		}
	}
	for c, f := range columns {
		if !present[c] && !f.Nullable {
			return nil, nil, fmt.Errorf("column %s is missing, and every row needs a value for it", f.Name)
		}
	}
	return targets, present, nil
}
