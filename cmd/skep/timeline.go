package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/skep-lake/skep/internal/options"
	"github.com/skep-lake/skep/reader"
)

func newTimelineCommand() *cobra.Command {
	var (
		metastoreURI string
		which        reader.TimelineOptions
		asJSON       bool
	)
	cmd := &cobra.Command{
		Use:   "timeline DB.TABLE|PATH",
		Short: "List a Hudi table's commits and other instants, oldest first",
		Args:  cobra.ExactArgs(1),
	}
	metastoreFlag(cmd, &metastoreURI)
	with := withFlag(cmd)
	cmd.Flags().BoolVar(&which.Archived, "archived", false, "add the instants that have left the active timeline")
	cmd.Flags().IntVar(&which.Last, "last", 0, "list only the newest `N`")
	cmd.Flags().Func("format", "`FORMAT` of the output: table (the default) or jsonl", oneOf(&asJSON, map[string]bool{"table": false, "jsonl": true}))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var opts reader.Options
		if err := options.Parse(with, options.Storage(&opts.Storage)...); err != nil {
			return usageError{err}
		}
		table, err := openToRead(cmd.Context(), metastoreURI, args[0], opts)
		if err != nil {
			return err
		}
		instants, err := table.Timeline(cmd.Context(), which)
		if err != nil {
			return err
		}
		if !asJSON {
			return printTimeline(cmd.OutOrStdout(), instants)
		}
		encoder := json.NewEncoder(cmd.OutOrStdout())
		for _, instant := range instants {
			if err := encoder.Encode(instant); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func printTimeline(w io.Writer, instants []reader.Instant) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	out := rowWriter{aligned}
	out.row("TIME", "ACTION", "STATE", "COMPLETED", "OPERATION", "PARTITIONS", "FILES", "BYTES", "INSERTS", "UPDATES", "DELETES")
	for _, i := range instants {
		cells := []string{i.Time, i.Action, i.State, "-", "-", "-", "-", "-", "-", "-", "-"}
		if i.Archived {
			cells[2] = "archived"
		}
		if i.Completed != "" {
			cells[3] = i.Completed
		}
		if i.Operation != "" {
			cells = append(cells[:4], i.Operation, strconv.Itoa(i.Partitions), strconv.Itoa(i.Files),
				fmt.Sprint(i.Bytes), fmt.Sprint(i.Inserts), fmt.Sprint(i.Updates), fmt.Sprint(i.Deletes))
		}
		out.row(cells...)
	}
	return aligned.Flush()
}
