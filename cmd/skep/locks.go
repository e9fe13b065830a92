package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore"
)

func newLocksCommand() *cobra.Command {
	var uri string
	var release []int64
	cmd := &cobra.Command{
		Use:   "locks [DB | DB.TABLE]",
		Short: "List the metastore's locks, or release some",
		Long: "List the metastore's locks, or release some.\n\n" +
			"Release a lock only if its holder is dead: one that is still running goes on as if it had the lock.",
		Example: "  skep locks\n  skep locks school.marks\n  skep locks --release 17",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := objectName(args)
			if err != nil {
				return err
			}
			return report(cmd, uri, func(ctx context.Context, client *metastore.Client, out rowWriter) error {
				locks, err := client.Locks(ctx, catalog.LockTarget{Database: name.Database, Table: name.Table})
				if err != nil {
					return err
				}
				if release != nil {
					return releaseLocks(ctx, client, locks, release, out)
				}
				listLocks(locks, out)
				return nil
			})
		},
	}
	metastoreFlag(cmd, &uri)
	cmd.Flags().Int64SliceVar(&release, "release", nil, "release the lock with this `ID`; may be repeated")
	cmd.Flags().Lookup("release").DefValue = "" // or the help shows "(default [])"
	return cmd
}

func listLocks(locks []catalog.Lock, out rowWriter) {
	out.row("ID", "STATE", "TYPE", "ON", "LAST HEARTBEAT", "USER", "HOST", "AGENT")
	for _, l := range locks {
		state := "waiting"
		if l.Acquired {
			state = "held"
		}
		for _, c := range l.Components {
			out.row(strconv.FormatInt(l.ID, 10), state, c.Type.String(), c.Target.String(), l.LastHeartbeat.UTC().Format(time.RFC3339), l.User, l.Host, l.Agent)
		}
	}
}

// releaseLocks releases nothing unless every id is listed: a metastore takes a mistyped one without complaint.
func releaseLocks(ctx context.Context, client *metastore.Client, listed []catalog.Lock, ids []int64, out rowWriter) error {
	for _, id := range ids {
		if !slices.ContainsFunc(listed, func(l catalog.Lock) bool { return l.ID == id }) {
			return fmt.Errorf("lock %d is not among those listed, so nothing was released", id)
		}
	}
	for _, id := range ids {
		if err := client.Unlock(ctx, id); err != nil {
			return fmt.Errorf("release lock %d: %w", id, err)
		}
		out.row(fmt.Sprintf("released lock %d", id))
	}
	return nil
}
