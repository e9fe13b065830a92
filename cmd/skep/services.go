package main

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"github.com/skep-lake/skep/writer"
)

func newCompactCommand() *cobra.Command {
	return serviceCommand(writer.Compaction, (*writer.Writer).Compact, &cobra.Command{
		Use:     "compact",
		Short:   "Merge the logs of a merge-on-read table into base files",
		Long:    "Run the compactions that are planned, and then merge all other logs into base files.",
		Example: "  skep compact shop.orders\n  skep compact shop.orders --with compaction.target_io=2048 --dry-run",
	})
}

func newClusterCommand() *cobra.Command {
	return serviceCommand(writer.Clustering, (*writer.Writer).Cluster, &cobra.Command{
		Use:     "cluster",
		Short:   "Merge a table's small files into large ones",
		Long:    "Run the clusterings that are planned, and then merge the small files of each partition.",
		Example: "  skep cluster shop.events\n  skep cluster shop.events --with clustering.plan.strategy.sort.columns=city,ts",
	})
}

func newCleanCommand() *cobra.Command {
	return serviceCommand(writer.Cleaning, (*writer.Writer).Clean, &cobra.Command{
		Use:     "clean",
		Short:   "Delete a table's old file versions, and archive its timeline",
		Long:    "Roll back what dead writers left, delete the files that no retained commit needs, and archive the timeline.",
		Example: "  skep clean shop.orders --dry-run\n  skep clean shop.orders --with clean.retain_commits=10",
	})
}

func serviceCommand(service writer.Service, run func(*writer.Writer, context.Context) ([]writer.ServiceResult, error), cmd *cobra.Command) *cobra.Command {
	var metastore string
	verb := cmd.Use
	cmd.Use, cmd.Args = verb+" DB.TABLE|PATH", cobra.ExactArgs(1)
	cmd.Long += "\nA path with a slash in place of DB.TABLE needs no metastore."
	metastoreFlag(cmd, &metastore)
	with := withFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "list the files that it would take, and change nothing")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		var opts writer.Options
		if err := opts.Parse(with); err != nil {
			return usageError{err}
		}
		w, done, err := openWriter(ctx, metastore, args[0], opts)
		if err != nil {
			return err
		}
		defer done()
		var results []writer.ServiceResult
		if *dryRun {
			results, err = w.Preview(ctx, service)
		} else {
			results, err = run(w, ctx)
		}
		for _, result := range results {
			reportService(out, args[0], result, *dryRun)
		}
		if err == nil && len(results) == 0 {
			fmt.Fprintf(out, "%s has nothing to %s\n", args[0], verb)
		}
		return err
	}
	return cmd
}

// serviceWords are what a service would do, and what it has done.
var serviceWords = map[writer.Service][2]string{
	writer.Compaction: {"would compact", "compacted"},
	writer.Clustering: {"would cluster", "clustered"},
	writer.Cleaning:   {"would delete", "deleted"},
	writer.Archiving:  {"would archive", "archived"},
}

func reportService(out io.Writer, table string, r writer.ServiceResult, dryRun bool) {
	words, what := serviceWords[r.Service], describeFiles(r.Inputs)
	if r.Service == writer.Archiving {
		what = counted(len(r.Inputs), "instant")
	}
	if what += " of " + table; len(r.Outputs) > 0 {
		what += " into " + describeFiles(r.Outputs)
	}
	if r.Instant != "" {
		what += ", as " + r.Instant
	}
	if !dryRun {
		fmt.Fprintln(out, words[1], what)
		return
	}
	fmt.Fprintln(out, words[0], what)
	for _, f := range r.Inputs {
		fmt.Fprintln(out, " ", f.Path)
	}
}

func describeFiles(files []writer.File) string {
	var bytes int64
	for _, f := range files {
		bytes += f.Size
	}
	return fmt.Sprintf("%s (%s)", counted(len(files), "file"), counted(int(bytes), "byte"))
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// sharedWriter lets commits and table services report at once.
type sharedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *sharedWriter) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(text)
}
