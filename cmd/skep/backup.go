package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/pgserver"
)

var errNoDatabase = usageError{errors.New("--data-dir or --database-url is needed")}

func newBackupCommand() *cobra.Command {
	var opts databaseOptions
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the catalog to a new file, while servers run",
		Long: "Save the catalog as it is at one moment to a new file, or with - to standard output. Servers may be running.\n\n" +
			"The backup holds the catalog, not the tables' files.",
		Example: "  skep backup catalog.gz\n  skep backup --database-url postgres://skep@db/skep - | aws s3 cp - s3://backups/catalog.gz",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var summary store.Summary
			save := func(w io.Writer) (err error) {
				summary, err = opts.backup(cmd.Context(), w)
				return err
			}
			switch out := cmd.OutOrStdout(); {
			case args[0] != "-":
				err = writeNewFile(args[0], save)
			case out == io.Writer(os.Stdout) && term.IsTerminal(int(os.Stdout.Fd())):
				err = usageError{errors.New("a backup is not text: name a file, or redirect the output")}
			default:
				err = save(out)
			}
			if err == nil {
				printSummary(cmd, "saved", summary)
			}
			return err
		},
	}
	opts.addFlags(cmd.Flags())
	return cmd
}

func (o *databaseOptions) backup(ctx context.Context, w io.Writer) (summary store.Summary, err error) {
	switch {
	case o.databaseURL != "":
		return store.Backup(ctx, o.databaseURL, w)
	case o.dataDir == "":
		return summary, errNoDatabase
	}
	err = pgserver.Visit(ctx, o.privateDir(), privateDatabase, func(url string) (err error) {
		summary, err = store.Backup(ctx, url, w)
		return err
	})
	return summary, err
}

// writeNewFile leaves a whole and durable file that only its owner can read, or none.
func writeNewFile(name string, write func(io.Writer) error) error {
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces no file", name)
	}
	dir, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	temp, err := os.CreateTemp(dir.Name(), ".skep-backup-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(write(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(temp.Name(), name), dir.Sync())
}

func newRestoreCommand() *cobra.Command {
	var opts databaseOptions
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Load a backup into a new database or data directory",
		Long: "Load a backup, or with - standard input, into a new database or data directory.\n\n" +
			"It refuses a catalog that holds data or that a server is using, and touches no table's files.",
		Example: "  skep restore catalog.gz\n  skep backup - | skep restore --database-url postgres://skep@db/skep -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in, name := cmd.InOrStdin(), "standard input"
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				in, name = file, args[0]
			}
			backup, err := store.NewBackupReader(in)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			summary, err := opts.restore(cmd.Context(), backup)
			if err == nil {
				printSummary(cmd, "restored", summary)
			}
			return err
		},
	}
	opts.addFlags(cmd.Flags())
	return cmd
}

func (o *databaseOptions) restore(ctx context.Context, backup *store.BackupReader) (summary store.Summary, err error) {
	switch {
	case o.databaseURL != "":
		return store.Restore(ctx, o.databaseURL, backup)
	case o.dataDir == "":
		return summary, errNoDatabase
	}
	postgres, err := pgserver.Start(ctx, pgserver.Config{Dir: o.privateDir()})
	if err != nil {
		return summary, err
	}
	summary, err = store.Restore(ctx, postgres.URL(privateDatabase), backup)
	return summary, errors.Join(err, postgres.Close())
}

func printSummary(cmd *cobra.Command, verb string, s store.Summary) {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s the catalog (databases: %s, tables: %s, partitions: %s)\n",
		verb, humanize.Comma(s.Databases), humanize.Comma(s.Tables), humanize.Comma(s.Partitions))
}
