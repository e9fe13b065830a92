package hudi

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	"github.com/skep-lake/skep/internal/parquetfile"
)

// Schema is a table's columns at some time.
type Schema struct {
	// Columns has no meta columns, and has the partition columns even if files leave them out.
	// It is empty for a table that has neither a commit nor a declared schema.
	Columns schema.Schema
	// Avro is the schema as the table stores it.
	Avro string
	// Internal is the schema with column ids, if the table uses Hudi's schema-on-read.
	Internal string
}

// With returns columns and, after them, those of the named columns or meta columns that are not among
// them and that the table has. A name such as "event.time" stands for its top-level column.
func (s Schema) With(columns schema.Schema, names ...string) schema.Schema {
	columns = slices.Clip(columns)
	for _, name := range names {
		name, _, _ = strings.Cut(name, ".")
		if columns.Index(name) >= 0 {
			continue
		}
		if IsMetaColumn(name) {
			columns = append(columns, MetaField(name))
		} else if i := s.Columns.Index(name); i >= 0 {
			columns = append(columns, s.Columns[i])
		}
	}
	return columns
}

// Schema returns the schema as of an instant time, or the latest if that is "". It is that of the last
// commit to record one, or else the one that the table was created with, or else that of its newest file.
func (t *Table) Schema(ctx context.Context, asOf string) (Schema, error) {
	var s Schema
	var err error
	if asOf == "" || !t.Timeline.Precedes(asOf) {
		s, err = t.firstSchema(ctx, nearestFirst(t.Timeline.Commits(), asOf))
	}
	if _, written := t.Timeline.LastCommit(); err == nil && s.Avro == "" && written {
		var all []Instant
		if all, err = t.InstantsSince(ctx, ""); err == nil {
			s, err = t.firstSchema(ctx, nearestFirst(all, asOf))
		}
	}
	if err != nil {
		return s, err
	}
	created := t.Config.Properties[PropCreateSchema]
	if s.Avro == "" && created != "" {
		if s, err = parseSchema(created); err != nil {
			return s, t.FileError(PropertiesFile, err)
		}
	}
	if s.Avro == "" {
		if s, err = t.schemaOfFiles(ctx, nearestFirst(t.Timeline.Commits(), asOf)); err != nil {
			return s, err
		}
	}
	if t.Config.DropPartitionColumns && len(s.Columns) > 0 {
		declared, _ := avro.ParseColumns(created) // without it, partition columns are strings
		s.Columns = withPartitionColumns(s.Columns, t.Config.PartitionFields, declared)
	}
	return s, nil
}

// nearestFirst puts the instants up to a time first, latest first. Later ones follow: before the first
// commit there are no rows, and they have that commit's columns.
func nearestFirst(instants []Instant, asOf string) []Instant {
	after := slices.IndexFunc(instants, func(i Instant) bool { return asOf != "" && i.Time > asOf })
	if after < 0 {
		after = len(instants)
	}
	slices.Reverse(instants[:after])
	return instants
}

// firstSchema returns the first schema that a writer recorded in commits. That of a table service is
// a last resort: it may have begun before a change of schema.
func (t *Table) firstSchema(ctx context.Context, commits []Instant) (Schema, error) {
	var ofService Schema
	for _, i := range commits {
		if !i.IsCommit() {
			continue
		}
		commit, err := t.Commit(ctx, i)
		if err != nil {
			return Schema{}, err
		}
		if commit.Extra[ExtraSchema] == "" {
			continue
		}
		s, err := parseSchema(commit.Extra[ExtraSchema])
		if err != nil {
			return s, t.FileError(t.InstantPath(i), err)
		}
		s.Internal = commit.Extra[ExtraInternalSchema]
		if len(s.Columns) > 0 && !commit.IsTableService() {
			return s, nil
		} else if len(s.Columns) > 0 && ofService.Avro == "" {
			ofService = s
		}
	}
	return ofService, nil
}

// schemaOfFiles returns the schema of a file of the first of some commits to have written rows.
func (t *Table) schemaOfFiles(ctx context.Context, commits []Instant) (Schema, error) {
	for _, i := range commits {
		commit, err := t.Commit(ctx, i)
		if err != nil {
			return Schema{}, err
		}
		for _, partition := range slices.Sorted(maps.Keys(commit.WriteStats)) {
			for _, stat := range commit.WriteStats[partition] {
				if stat.NumWrites == 0 {
					continue
				}
				if s, err := t.schemaOfFile(ctx, stat.Path); err != nil {
					return s, t.FileError(stat.Path, err)
				} else if s.Avro != "" {
					return s, nil
				}
			}
		}
	}
	return Schema{}, nil
}

func (t *Table) schemaOfFile(ctx context.Context, name string) (Schema, error) {
	file, err := t.FS.Open(ctx, name)
	if err != nil {
		return Schema{}, err
	}
	defer file.Close()
	if path.Ext(name) != BaseExtension {
		blocks, err := logfile.Scan(file, file.Size())
		for _, b := range slices.Backward(blocks) {
			if text := b.Header[logfile.HeaderSchema]; text != "" && b.Header[logfile.HeaderPartial] != "true" {
				return parseSchema(text)
			}
		}
		return Schema{}, err
	}
	base, err := parquetfile.Open(file, file.Size())
	if err != nil {
		return Schema{}, err
	}
	s := Schema{Columns: WithoutMetaColumns(base.Schema)}
	s.Avro, err = avro.Format("record", s.Columns)
	return s, err
}

func parseSchema(text string) (Schema, error) {
	columns, err := avro.ParseColumns(text)
	if err != nil {
		return Schema{}, fmt.Errorf("the table's schema: %w", err)
	}
	return Schema{Columns: WithoutMetaColumns(columns), Avro: text}, nil
}

func withPartitionColumns(columns schema.Schema, names []string, declared schema.Schema) schema.Schema {
	for _, name := range names {
		if columns.Index(name) >= 0 {
			continue
		}
		column := schema.Field{Name: name, Type: schema.Type{Kind: schema.String}, Nullable: true}
		if i := declared.Index(name); i >= 0 {
			column.Type = declared[i].Type
		}
		columns = append(columns, column)
	}
	return columns
}
