package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "skep",
		Short:             "A Hive metastore on PostgreSQL, with a Hudi writer and reader",
		Long:              "A Hive metastore on PostgreSQL, with a Hudi writer and reader.\n\nEach flag has a variable: --data-dir is SKEP_DATA_DIR.",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
	}
	addGroup(root, "Run the server:", newServeCommand(), newUserCommand(), newBackupCommand(), newRestoreCommand())
	addGroup(root, "Write and read Hudi tables:", newWriteCommand(), newReadCommand(), newTimelineCommand(), newSyncCommand())
	addGroup(root, "Maintain them:", newCompactCommand(), newClusterCommand(), newCleanCommand())
	addGroup(root, "Work with any Hive metastore:",
		newLsCommand(), newDescribeCommand(), newSQLCommand(), newLocksCommand(), newImportCommand(), newExportCommand())
	root.AddCommand(newVersionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
