package reader

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/merge"
	"github.com/skep-lake/skep/reader/internal/where"
)

// maxCandidates bounds the directories that are tried by name in place of listing their parent.
const maxCandidates = 256

// oddSlashes finds, in a filter, a text with a leading, trailing or doubled slash, or with dots for a segment.
var oddSlashes = regexp.MustCompile(`['"/]\.{0,2}/|/\.{0,2}['"]`)

// pruner tells from a directory's path whether it can hold rows that a filter wants.
type pruner struct {
	config *hudi.Config
	filter where.Filter
	// fields are the partition columns. The Kind is 0 where a path does not give the column's value.
	fields schema.Schema
	// aligned counts the leading fields whose place among a directory's segments is certain.
	aligned int
	// hasOddSlashes says that the filter may want a value whose slashes its directory does not keep.
	hasOddSlashes bool
}

func newPruner(config *hudi.Config, plan *Plan) pruner {
	p := pruner{config: config, filter: plan.filter, fields: make(schema.Schema, len(config.PartitionFields))}
	if p.filter == nil || config.Properties["hoodie.datasource.write.slash.separated.date.partitioning"] == "true" {
		return p
	}
	p.hasOddSlashes = !config.URLEncode && oddSlashes.MatchString(plan.query.Where)
	declared := strings.Split(strings.ToUpper(config.Properties[hudi.PropPartitionFields]), ",")
	for i, name := range config.PartitionFields {
		isPlain := config.KeyGenerator == hudi.SimpleKeys || config.KeyGenerator == hudi.ComplexKeys ||
			config.KeyGenerator == hudi.CustomKeys && strings.HasSuffix(strings.TrimSpace(declared[i]), ":SIMPLE")
		if at := plan.table.Columns.Index(name); at >= 0 && isPlain && hasOneSpelling(plan.table.Columns[at].Type.Kind) {
			p.fields[i] = plan.table.Columns[at]
		}
	}
	for p.aligned < len(p.fields) {
		if p.aligned++; !config.HiveStyle && p.maySpanSegments(p.fields[p.aligned-1]) {
			break
		}
	}
	return p
}

// hasOneSpelling leaves out the types that each engine puts in a path in its own way.
func hasOneSpelling(kind schema.Kind) bool {
	return kind.IsInteger() || kind == schema.String || kind == schema.Boolean || kind == schema.Date
}

// maySpanSegments reports whether a wanted value of a field can put slashes in a path.
func (p pruner) maySpanSegments(f schema.Field) bool {
	if f.Type.Kind != schema.String || p.config.URLEncode {
		return f.Type.Kind == 0
	}
	values := p.filter.Values(f.Name)
	return values == nil || slices.Contains(values.Data, '/')
}

// walk lists the partitions that may hold wanted rows.
func (p pruner) walk(ctx context.Context, table *hudi.Table) ([]hudi.Partition, error) {
	found, err := table.Walk(ctx, p.roots(), func(dir string) bool { return p.filter == nil || p.mayMatch(dir, false) })
	return slices.DeleteFunc(found, func(partition hudi.Partition) bool { return !p.mayHold(partition.Path) }), err
}

func (p pruner) mayHold(partition string) bool { return p.filter == nil || p.mayMatch(partition, true) }

// mayMatch judges a partition or, unless isWhole, a directory and all below it.
func (p pruner) mayMatch(dir string, isWhole bool) bool {
	values, ok := p.config.SplitPartitionPath(dir)
	if !isWhole || len(values) != len(p.fields) || !ok {
		values, isWhole = values[:min(len(values), p.aligned)], false
	}
	return p.filter.MayMatch(func(column string) merge.Range {
		if column == hudi.ColPartitionPath && p.config.MetaFields && !p.hasOddSlashes {
			return textRange(dir, isWhole && p.config.URLEncode)
		}
		i := slices.IndexFunc(p.fields, func(f schema.Field) bool { return f.Name == column })
		if i < 0 || i >= len(values) || p.contradictsConfig(p.fields[i], values[i]) {
			return merge.Range{}
		}
		if p.hasOddSlashes && p.fields[i].Type.Kind == schema.String {
			return merge.Range{}
		}
		return valueRange(values[i], p.fields[i].Type, p.config.URLEncode) // or else "a" also holds "a/"
	})
}

// contradictsConfig notices a writer whose settings for paths were not the table's.
func (p pruner) contradictsConfig(f schema.Field, value string) bool {
	return !p.config.URLEncode && strings.Contains(value, "%") || !p.config.HiveStyle && strings.HasPrefix(value, f.Name+"=")
}

func boundsOf(low, high string) *batch.Vector {
	bounds := batch.NewVector(schema.Type{Kind: schema.String})
	bounds.AppendString(low)
	bounds.AppendString(high)
	return bounds
}

// textRange covers a text and, unless it is whole, all that continue it with a slash.
func textRange(text string, isWhole bool) merge.Range {
	high := text
	if !isWhole {
		high += string(rune('/' + 1))
	}
	return merge.Range{Bounds: boundsOf(text, high), NoNulls: true}
}

func valueRange(text string, t schema.Type, isWhole bool) merge.Range {
	switch {
	case t.Kind == schema.String && text == catalog.DefaultPartition: // null, empty, or that very text
		return merge.Range{Bounds: boundsOf("", text)}
	case t.Kind == schema.String:
		return textRange(text, isWhole)
	}
	value, err := hudi.ParsePartitionValue(text, t)
	if err != nil {
		return merge.Range{}
	}
	return merge.Range{Bounds: value.Take([]int32{0, 0}), NoNulls: !value.IsNull(0), OnlyNulls: value.IsNull(0)}
}

// roots returns the directories to look under: those that the filter names for the leading fields.
func (p pruner) roots() []string {
	if p.filter == nil {
		return []string{""}
	}
	if paths := p.filter.Values(hudi.ColPartitionPath); paths != nil && paths.Len() <= maxCandidates && p.config.MetaFields {
		var dirs []string
		for row := range paths.Len() {
			dirs = append(dirs, hudi.PartitionDir(string(paths.Bytes(row))))
		}
		return usable(dirs)
	}
	// A writer goes by its own setting, which need not be the table's.
	return usable(slices.Concat(p.rootsInStyle(true), p.rootsInStyle(false)))
}

func (p pruner) rootsInStyle(hiveStyle bool) []string {
	dirs := []string{""}
	for i, f := range p.fields {
		values := p.filter.Values(f.Name)
		if values == nil || len(dirs)*values.Len() > maxCandidates {
			break
		}
		var deeper []string
		for row := range values.Len() {
			for _, segment := range spellings(values, row) {
				if hiveStyle {
					segment = p.config.PartitionFields[i] + "=" + segment
				}
				for _, dir := range dirs {
					deeper = append(deeper, hudi.PartitionDir(dir+"/"+segment))
				}
			}
		}
		dirs = usable(deeper)
	}
	return dirs
}

// spellings returns each text that some writer may have put in a path for a value.
func spellings(values *batch.Vector, row int) []string {
	text := string(values.AppendText(nil, row))
	switch {
	case values.IsNull(row) || text == "":
		return []string{catalog.DefaultPartition}
	case values.Type.Kind == schema.Date:
		return []string{text, strconv.FormatInt(values.Ints[row], 10), values.Time(row).Format(hudi.FlinkDateLayout)}
	}
	return []string{text, catalog.EscapePathName(text)}
}

// usable drops repeats, and what cannot be a directory of the table.
func usable(dirs []string) []string {
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool {
		segments := strings.Split(dir, "/")
		return strings.Contains(dir, "\x00") ||
			slices.ContainsFunc(segments, func(s string) bool { return len(s) > catalog.MaxNameLength || strings.HasPrefix(s, hudi.MetaDir) })
	})
}
