package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore"
)

func newLsCommand() *cobra.Command {
	var uri, where string
	var long bool
	cmd := &cobra.Command{
		Use:     "ls [DB | DB.TABLE]",
		Short:   "List databases, the tables of one, or the partitions of a table",
		Example: "  skep ls\n  skep ls school -l\n  skep ls school.marks --filter 'year >= 2024'",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := objectName(args)
			if err != nil {
				return err
			}
			if where != "" && name.Table == "" {
				return usageError{errors.New("--filter picks partitions, and needs DB.TABLE")}
			}
			return report(cmd, uri, func(ctx context.Context, client *metastore.Client, out rowWriter) error {
				switch {
				case name.Database == "":
					return listDatabases(ctx, client, long, out)
				case name.Table == "":
					return listTables(ctx, client, name.Database, long, out)
				default:
					return listPartitions(ctx, client, name, where, long, out)
				}
			})
		},
	}
	metastoreFlag(cmd, &uri)
	cmd.Flags().BoolVarP(&long, "long", "l", false, "also show locations, or the types and comments of tables")
	cmd.Flags().StringVar(&where, "filter", "", "list only the partitions that match a metastore `FILTER`")
	return cmd
}

// objectName reads an optional argument that names a database or a table.
func objectName(args []string) (catalog.TableName, error) {
	switch {
	case len(args) == 0:
		return catalog.TableName{}, nil
	case args[0] != "" && !strings.Contains(args[0], "."):
		return catalog.TableName{Database: catalog.FoldName(args[0])}, nil
	}
	name, err := catalog.ParseTableName(args[0])
	if err != nil {
		return name, usageError{err}
	}
	return name, nil
}

// report connects to the metastore and prints the rows that write gives, in aligned columns.
func report(cmd *cobra.Command, uri string, write func(context.Context, *metastore.Client, rowWriter) error) error {
	client, err := metastore.Dial(cmd.Context(), uri)
	if err != nil {
		return err
	}
	defer client.Close()
	buffered := bufio.NewWriter(cmd.OutOrStdout())
	aligned := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	if err := write(cmd.Context(), client, rowWriter{aligned}); err != nil {
		return err
	}
	return errors.Join(aligned.Flush(), buffered.Flush())
}

type rowWriter struct{ w io.Writer }

// row quotes cells with control characters, since anyone may have written a comment.
func (r rowWriter) row(cells ...string) {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for i, cell := range cells {
		if strings.ContainsFunc(cell, unicode.IsControl) || !utf8.ValidString(cell) {
			cells[i] = strconv.Quote(cell)
		}
	}
	fmt.Fprintln(r.w, strings.Join(cells, "\t"))
}

func listDatabases(ctx context.Context, client *metastore.Client, long bool, out rowWriter) error {
	names, err := client.DatabaseNames(ctx)
	for _, name := range names {
		db := &catalog.Database{}
		if long {
			if db, err = client.Database(ctx, name); err != nil {
				return err
			}
		}
		out.row(name, catalog.MaskedLocation(db.Location), db.Description)
	}
	return err
}

func listTables(ctx context.Context, client *metastore.Client, database string, long bool, out rowWriter) error {
	// A metastore lists nothing for a missing database, which would hide a typing mistake.
	if _, err := client.Database(ctx, database); err != nil {
		return err
	}
	if !long {
		names, err := client.TableNames(ctx, database)
		for _, name := range names {
			out.row(name)
		}
		return err
	}
	tables, err := client.TableSummaries(ctx, database)
	for _, t := range tables {
		out.row(t.Name, t.Type, *cmp.Or(t.Comment, new("")))
	}
	return err
}

// lsBatch is how many partitions are fetched at a time: each is far larger than its line.
const lsBatch = 2000

func listPartitions(ctx context.Context, client *metastore.Client, name catalog.TableName, filter string, long bool, out rowWriter) error {
	if !long && filter == "" {
		names, err := client.PartitionNames(ctx, name)
		for _, name := range names {
			out.row(name)
		}
		return err
	}
	table, err := client.Table(ctx, name)
	if err != nil {
		return err
	}
	show := func(partitions []*catalog.Partition, err error) error {
		for _, p := range partitions {
			if name := catalog.PartitionName(table.PartitionKeys, p.Values); long {
				out.row(name, catalog.MaskedLocation(p.Location()))
			} else {
				out.row(name)
			}
		}
		return err
	}
	if filter != "" {
		return show(client.PartitionsByFilter(ctx, name, filter))
	}
	names, err := client.PartitionNames(ctx, name)
	for batch := range slices.Chunk(names, lsBatch) {
		if err := show(client.PartitionsByNames(ctx, name, batch)); err != nil {
			return err
		}
	}
	return err
}
