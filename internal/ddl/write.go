package ddl

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
)

// Quote returns text as a string literal, with backslashes only where no choice of quotes will do.
// Servers replace "${...}" before they parse, so its dollar sign is escaped too.
func Quote(text string) string {
	quote := byte('\'')
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out := []byte{quote}
	for i, c := range []byte(text) {
		switch {
		case c == quote || c == '\\':
			out = append(out, '\\', c)
		case c < ' ' || strings.HasPrefix(text[i:], "${"):
			out = fmt.Appendf(out, `\u%04X`, c)
		default:
			out = append(out, c)
		}
	}
	return string(append(out, quote))
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteTable(name catalog.TableName) string {
	return quoteName(name.Database) + "." + quoteName(name.Table)
}

func joined[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

// fieldName finds the names in a struct type, which may be keywords.
var fieldName = regexp.MustCompile(`[^<>,:()]+:`)

func columnList(columns []catalog.Column) string {
	return "(\n  " + joined(columns, ",\n  ", func(c catalog.Column) string {
		text := quoteName(c.Name) + " " + fieldName.ReplaceAllStringFunc(c.Type, func(field string) string {
			return quoteName(strings.TrimSuffix(field, ":")) + ":"
		})
		if c.Comment != "" || c.Extra == catalog.NewColumn("", "", "").Extra {
			text += " COMMENT " + Quote(c.Comment)
		}
		return text
	}) + ")"
}

func propertyList(properties map[string]string, space string) string {
	return joined(slices.Sorted(maps.Keys(properties)), ","+space, func(key string) string { return Quote(key) + "=" + Quote(properties[key]) })
}

// CreateDatabase writes the statement that creates a database unless it exists.
func CreateDatabase(db *catalog.Database) string {
	return "CREATE DATABASE IF NOT EXISTS " + quoteName(db.Name) + " COMMENT " + Quote(db.Description)
}

// CreateTable writes the statement that creates a table or a view.
func CreateTable(table *catalog.Table, ifNotExists bool) string {
	table = table.Clone()
	name, storage := quoteTable(table.TableName()), table.Storage
	if ifNotExists {
		name = "IF NOT EXISTS " + name
	}
	if table.IsView() {
		return "CREATE VIEW " + name + " AS " + table.ViewOriginalText
	}
	text := "CREATE TABLE " + name
	if table.IsExternal() {
		text = "CREATE EXTERNAL TABLE " + name
	}
	clause := func(present bool, parts ...string) {
		if present {
			text += strings.Join(parts, "")
		}
	}
	comment := table.Parameters[catalog.ParamComment]
	for _, implied := range []string{catalog.ParamComment, catalog.ParamExternal, catalog.ParamLastDDLTime} {
		delete(table.Parameters, implied)
	}
	clause(len(storage.Columns) > 0, " ", columnList(storage.Columns))
	clause(comment != "", "\nCOMMENT ", Quote(comment))
	clause(len(table.PartitionKeys) > 0, "\nPARTITIONED BY ", columnList(table.PartitionKeys))
	clause(len(storage.BucketColumns) > 0, bucketClause(storage))
	clause(storage.SerDe.Library != "", "\nROW FORMAT SERDE ", Quote(storage.SerDe.Library))
	clause(storage.SerDe.Library != "" && len(storage.SerDe.Parameters) > 0, "\nWITH SERDEPROPERTIES (\n  ", propertyList(storage.SerDe.Parameters, "\n  "), ")")
	clause(storage.InputFormat != "", "\nSTORED AS INPUTFORMAT ", Quote(storage.InputFormat), "\nOUTPUTFORMAT ", Quote(storage.OutputFormat))
	clause(storage.Location != "", "\nLOCATION ", Quote(storage.Location))
	clause(len(table.Parameters) > 0, "\nTBLPROPERTIES (\n  ", propertyList(table.Parameters, "\n  "), ")")
	return text
}

func bucketClause(storage *catalog.StorageDescriptor) string {
	text := "\nCLUSTERED BY (" + joined(storage.BucketColumns, ", ", quoteName) + ")"
	if len(storage.SortColumns) > 0 {
		text += " SORTED BY (" + joined(storage.SortColumns, ", ", func(c catalog.SortColumn) string {
			if c.Order == 0 {
				return quoteName(c.Name) + " DESC"
			}
			return quoteName(c.Name)
		}) + ")"
	}
	return fmt.Sprintf("%s INTO %d BUCKETS", text, storage.NumBuckets)
}

// ShowExtensions is a statement that only skep knows. It lists what skep adds to HiveQL.
const ShowExtensions = "SHOW EXTENSIONS"

// ifUnchanged makes a statement conditional on a table's fingerprint.
const ifUnchanged = "IF UNCHANGED"

func alterClause(table *catalog.Table, fingerprint string) string {
	text := "ALTER TABLE " + quoteTable(table.TableName())
	if fingerprint != "" {
		text += " " + ifUnchanged + " " + Quote(fingerprint)
	}
	return text
}

// ReplaceColumns writes the statement that gives a table and its partitions the table's columns. With a
// fingerprint, which only skep takes, it fails unless the stored table has that.
func ReplaceColumns(table *catalog.Table, fingerprint string) string {
	text := alterClause(table, fingerprint) + " REPLACE COLUMNS " + columnList(table.Storage.Columns)
	if len(table.PartitionKeys) > 0 {
		text += " CASCADE"
	}
	return text
}

func partitionClause(table *catalog.Table, p *catalog.Partition) string {
	terms := make([]string, len(p.Values))
	for i, value := range p.Values {
		terms[i] = quoteName(table.PartitionKeys[i].Name) + "=" + Quote(value)
	}
	return " PARTITION (" + strings.Join(terms, ",") + ")"
}

// AddPartitions writes the statement that adds those of the partitions that are missing.
func AddPartitions(table *catalog.Table, partitions []*catalog.Partition) string {
	return alterClause(table, "") + " ADD IF NOT EXISTS" + joined(partitions, "", func(p *catalog.Partition) string {
		return partitionClause(table, p) + " LOCATION " + Quote(p.Location())
	})
}

// DropPartitions writes the statement that drops those of the partitions that exist. The fingerprint is
// as for [ReplaceColumns].
func DropPartitions(table *catalog.Table, partitions []*catalog.Partition, fingerprint string) string {
	return alterClause(table, fingerprint) + " DROP IF EXISTS" + joined(partitions, ",", func(p *catalog.Partition) string {
		return partitionClause(table, p)
	})
}
