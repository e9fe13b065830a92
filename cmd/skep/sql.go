package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/user"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skep-lake/skep/internal/ddl"
	"github.com/skep-lake/skep/internal/options"
	"github.com/skep-lake/skep/internal/storage"
	"github.com/skep-lake/skep/internal/storage/backend"
	"github.com/skep-lake/skep/metastore"
)

func newSQLCommand() *cobra.Command {
	var uri string
	cmd := &cobra.Command{
		Use:   "sql [STATEMENTS | -]",
		Short: "Run SHOW, DESCRIBE, CREATE, ALTER, DROP and MSCK statements",
		Long:  "Run catalog statements in HiveQL, from the argument or from standard input.\nResults are printed as rows of tab-separated values.",
		Example: `  skep sql 'SHOW PARTITIONS travel.trips'
  skep sql < tables.sql`,
		Args: cobra.MaximumNArgs(1),
	}
	metastoreFlag(cmd, &uri)
	with := withFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var settings map[string]string
		if err := options.Parse(with, options.Storage(&settings)...); err != nil {
			return usageError{err}
		}
		statements, err := readStatements(args, cmd.InOrStdin())
		if err != nil {
			return err
		}
		client, err := metastore.Dial(cmd.Context(), uri)
		if err != nil {
			return err
		}
		defer client.Close()
		session := &ddl.Session{Catalog: client, Files: filesWith(cmd.Context(), settings)}
		if me, err := user.Current(); err == nil {
			session.User = me.Username
		}
		for i, statement := range statements {
			result, err := statement(cmd.Context(), session)
			if err == nil && result != nil {
				_, err = io.WriteString(cmd.OutOrStdout(), result.String())
			}
			if err != nil && len(statements) > 1 {
				return fmt.Errorf("statement %d of %d: %w", i+1, len(statements), err)
			} else if err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// filesWith opens each bucket or name node once.
func filesWith(ctx context.Context, settings map[string]string) ddl.Files {
	var mu sync.Mutex
	trees := map[storage.Location]storage.FS{}
	return func(_ context.Context, text string) (storage.FS, string, error) {
		location, err := storage.ParseLocation(text)
		if err != nil || location.IsLocal() {
			return storage.Local(location), "", err
		}
		mu.Lock()
		defer mu.Unlock()
		root := storage.Location{Scheme: location.Scheme, Authority: location.Authority, Path: "/"}
		if trees[root] == nil {
			tree, err := backend.Open(ctx, root.String(), settings)
			if err != nil {
				return nil, "", err
			}
			trees[root] = tree
		}
		name, _ := root.Rel(location)
		return trees[root], name, nil
	}
}

func readStatements(args []string, stdin io.Reader) ([]ddl.Statement, error) {
	if len(args) == 1 && args[0] != "-" {
		stdin = strings.NewReader(args[0])
	}
	script, err := io.ReadAll(io.LimitReader(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)), ddl.MaxLength+1))
	if err != nil {
		return nil, err
	}
	statements, err := ddl.Parse(string(script))
	if err == nil && len(statements) == 0 {
		return nil, usageError{errors.New("there is no statement to run")}
	}
	return statements, err
}
