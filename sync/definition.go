package hivesync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
)

// differences compares the wanted definition with an entry, which is nil if it is missing. Engines
// find Hudi's columns by name, so their order is no difference.
func (e *entry) differences(current *catalog.Table) []Difference {
	if current == nil {
		return []Difference{{Table: e.name, Kind: MissingTable}}
	}
	current = current.Clone()
	found := e.columnDifferences(current.Storage.Columns)
	have, want := properties(current), properties(e.wanted)
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if have[key] == want[key] {
			continue
		}
		difference := Difference{Table: e.name, Kind: ChangedProperty, Subject: key}
		if key != paramSchema {
			difference.Detail = fmt.Sprintf("%.200q in the catalog, should be %.200q", catalog.Masked(key, have[key]), catalog.Masked(key, want[key]))
		}
		found = append(found, difference)
	}
	return found
}

func (e *entry) columnDifferences(current []catalog.Column) []Difference {
	var found []Difference
	differs := func(kind Kind, name, detail string) { found = append(found, Difference{e.name, kind, name, detail}) }
	unmatched := map[string]catalog.Column{}
	for _, c := range current {
		unmatched[c.Name] = c
	}
	for _, want := range e.wanted.Storage.Columns {
		switch have, exists := unmatched[want.Name]; {
		case !exists:
			differs(MissingColumn, want.Name, want.Type)
		case plainType(have.Type) != want.Type:
			differs(ChangedColumn, want.Name, fmt.Sprintf("%s in the catalog, %s in the table", have.Type, want.Type))
		case have.Comment != want.Comment:
			differs(ChangedColumn, want.Name, "its comment")
		}
		delete(unmatched, want.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		differs(ExtraColumn, name, "")
	}
	return found
}

// properties flattens what a definition has besides columns.
func properties(entry *catalog.Table) map[string]string {
	storage := entry.Storage
	all := map[string]string{
		"location": storage.Location, "input format": storage.InputFormat, "output format": storage.OutputFormat,
		"serde": storage.SerDe.Library, paramSchema: sparkSchema(entry.Parameters), paramExtractor: "", paramDropping: "",
	}
	for key, value := range storage.SerDe.Parameters {
		all["serde parameter "+key] = value
	}
	for key, value := range entry.Parameters {
		// The metastore keeps these by itself.
		own := slices.Contains([]string{catalog.ParamLastDDLTime, catalog.ParamNumFiles, catalog.ParamTotalSize}, key)
		if !own && !strings.HasPrefix(key, paramSchema) {
			all[key] = value
		}
	}
	return all
}

func (e *entry) wantedWith(columns []catalog.Column) *catalog.Table {
	table := e.wanted.Clone()
	table.Storage.Columns = columns
	return table
}

// inCurrentOrder returns the wanted columns with those that the catalog has in its order, and the new ones last.
func (e *entry) inCurrentOrder() []catalog.Column {
	places := map[string]int{}
	for i, c := range e.current.Storage.Columns {
		places[c.Name] = i - len(e.current.Storage.Columns)
	}
	columns := slices.Clone(e.wanted.Storage.Columns)
	slices.SortStableFunc(columns, func(a, b catalog.Column) int { return cmp.Compare(places[a.Name], places[b.Name]) })
	return columns
}
