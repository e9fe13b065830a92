package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/options"
	"github.com/skep-lake/skep/internal/output"
	"github.com/skep-lake/skep/internal/storage/backend"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/reader"
)

type readCommand struct {
	metastore, columns, asOf, positionFile string
	format                                 output.Format
	output                                 output.Options
	flags                                  reader.Query
}

func newReadCommand() *cobra.Command {
	var c readCommand
	cmd := &cobra.Command{
		Use:   "read DB.TABLE|PATH",
		Short: "Print a Hudi table's rows: now, at a past time, from a range of commits, or as a stream",
		Example: `  skep read school.students --where "age >= 18" --columns name,age
  skep read school.students --as-of '2027-01-02 15:04:05' --format csv
  skep read school.students --follow --from earliest --changes --format jsonl`,
		Args: cobra.ExactArgs(1),
	}
	metastoreFlag(cmd, &c.metastore)
	with := withFlag(cmd)
	flags := cmd.Flags()
	flags.Func("format", "`FORMAT` of the output: table (the default), csv, jsonl or parquet", oneOf(&c.format, output.Formats))
	flags.Func("formulas", "`escape|keep` text in CSV that a spreadsheet would run (default escape, with a ' before it)",
		oneOf(&c.output.KeepFormulas, map[string]bool{"escape": false, "keep": true}))
	flags.StringVar(&c.columns, "columns", "", "`COLUMNS` to print (default: all but _hoodie_*)")
	flags.StringVar(&c.flags.Where, "where", "", "print only the rows that meet a `CONDITION` in SQL")
	flags.Int64Var(&c.flags.Limit, "limit", 0, "print at most `N` rows")
	flags.StringVar(&c.asOf, "as-of", "", "read the table as it was at a `TIME`: yyyyMMddHHmmss[SSS] or yyyy-MM-dd HH:mm:ss")
	flags.StringVar(&c.flags.From, "from", "", "read only what was written from a `TIME` on, or from \"earliest\"")
	flags.StringVar(&c.flags.To, "to", "", "the last `TIME` of that range")
	flags.BoolVar(&c.flags.Follow, "follow", false, "go on to each new commit, starting at the latest unless --from or a position is given")
	flags.BoolVar(&c.flags.Changes, "changes", false, "print each change with its kind (+I, -U, +U, -D), deletes too")
	flags.StringVar((*string)(&c.flags.Resume), "resume", "", "read what was committed since a `POSITION` that a stream printed")
	flags.StringVar(&c.positionFile, "position-file", "", "resume from the position in a `FILE`, if it exists, and update it after each commit")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts, query, err := c.query(cmd, with)
		if err != nil {
			return usageError{err}
		}
		table, err := openToRead(cmd.Context(), c.metastore, args[0], opts)
		if err != nil {
			return err
		}
		return c.print(cmd, table, query)
	}
	return cmd
}

// query joins the flags and the options, which may say the same things but not differ.
func (c *readCommand) query(cmd *cobra.Command, with map[string]string) (reader.Options, reader.Query, error) {
	var opts reader.Options
	q, err := opts.Parse(with)
	to := cmp.Or(c.asOf, c.flags.To)
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch {
	case err != nil:
	case c.asOf != "" && (c.flags.To != "" || c.flags.From != "" || q.From != ""):
		err = errors.New("--as-of reads one version of the table; for a range use --from and --to")
	case differ(c.flags.From, q.From) || differ(to, q.To):
		err = errors.New("a flag and an option give different times")
	case c.positionFile != "" && (cmd.Flags().Changed("limit") || c.flags.Resume != "" || c.format == output.Parquet):
		err = errors.New("--position-file cannot go with --limit, --resume or Parquet")
	case c.format == output.Parquet && isTerminal(cmd.OutOrStdout()):
		err = errors.New("the output is a terminal; redirect Parquet to a file")
	}
	q.Columns, q.Where, q.Limit, q.Resume = options.Split(c.columns), c.flags.Where, c.flags.Limit, c.flags.Resume
	q.From, q.To = cmp.Or(c.flags.From, q.From), cmp.Or(to, q.To)
	q.Follow, q.Changes = q.Follow || c.flags.Follow, q.Changes || c.flags.Changes
	return opts, q, cmp.Or(err, q.Validate())
}

// openToRead takes what has a slash, or is "." or "..", for a path.
func openToRead(ctx context.Context, metastoreURI, table string, opts reader.Options) (*reader.Table, error) {
	if strings.Contains(table, "/") || strings.Trim(table, ".") == "" {
		return reader.OpenPath(ctx, table, opts)
	}
	if _, err := catalog.ParseTableName(table); err != nil {
		return nil, usageError{fmt.Errorf("%w; a path needs a slash, as in ./%s", err, table)}
	}
	client, err := metastore.Dial(ctx, metastoreURI)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return reader.Open(ctx, client, table, opts)
}

func (c *readCommand) print(cmd *cobra.Command, table *reader.Table, q reader.Query) (err error) {
	if c.positionFile != "" {
		saved, err := os.ReadFile(c.positionFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		q.Resume = reader.Position(strings.TrimSpace(string(saved)))
	}
	out := cmd.OutOrStdout()
	if isTerminal(out) && c.format != output.Table {
		out = output.ForTerminal(out)
	}
	c.output.Note = func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), message) }
	ctx, printer := cmd.Context(), output.New(out, c.format, c.output)
	var position reader.Position
	headerOnly := cmd.Flags().Changed("limit") && q.Limit == 0
	for plan, planErr := range table.Plans(ctx, q) {
		if err = planErr; err != nil {
			break
		}
		if headerOnly {
			plan.Tasks = nil
		}
		if err = printer.Print(ctx, plan); err != nil || headerOnly {
			break
		}
		position = plan.Position
		if err = c.savePosition(context.WithoutCancel(ctx), position); err != nil {
			break
		}
	}
	if q.Follow && ctx.Err() != nil {
		err = nil // a signal is how a stream ends
	}
	if (q.Follow || q.Resume != "") && position != "" && q.Limit == 0 && c.positionFile == "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "To go on from here: --resume %s\n", position)
	}
	if err != nil && (!q.Follow || position == "") {
		return err
	}
	return errors.Join(err, printer.Close())
}

func (c *readCommand) savePosition(ctx context.Context, position reader.Position) error {
	if c.positionFile == "" {
		return nil
	}
	dir, err := backend.Open(ctx, filepath.Dir(c.positionFile), nil)
	if err != nil {
		return err
	}
	return dir.WriteFile(ctx, filepath.Base(c.positionFile), []byte(position+"\n"))
}
