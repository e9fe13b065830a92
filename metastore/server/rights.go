package server

import (
	"slices"
	"strconv"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/wire"
)

// A rule gives methods their right. On a server with users, nobody can call a method that has none.
type rule struct {
	needs access.Right
	// object says where the arguments name what a change is about, as paths of field ids: "1.2 1.1" is
	// fields 2 and 1 of the first argument. After a "|" comes a second object.
	object  string
	methods string
}

// routine marks the calls that need the right to write, but change nothing worth an audit line.
const routine = "routine"

var rules = []rule{
	{access.Read, "", `get_all_databases get_database get_database_req get_databases get_databases_req get_catalog get_catalogs

		get_all_tables get_tables get_tables_by_type get_table get_table_req get_table_meta get_table_names_by_filter
		get_table_objects_by_name get_table_objects_by_name_req translate_table_dryrun get_fields get_fields_req
		get_fields_with_environment_context get_schema get_schema_req get_schema_with_environment_context

		get_partition get_partition_req get_partition_by_name get_partition_with_auth get_partition_values get_partition_names
		get_partition_names_req get_partition_names_ps get_partition_names_ps_req fetch_partition_names_req get_partitions
		get_partitions_req get_partitions_with_auth get_partitions_ps get_partitions_ps_with_auth get_partitions_ps_with_auth_req
		get_partitions_by_names get_partitions_by_names_req get_partitions_by_filter get_partitions_by_filter_req
		get_partitions_by_expr get_partitions_spec_by_expr get_partitions_pspec get_partitions_with_specs get_part_specs_by_filter
		get_num_partitions_by_filter partition_name_has_valid_characters partition_name_to_spec partition_name_to_vals

		get_table_column_statistics get_partition_column_statistics get_table_statistics_req get_partitions_statistics_req
		get_aggr_stats_for get_primary_keys get_foreign_keys get_unique_constraints get_not_null_constraints get_default_constraints
		get_check_constraints get_all_table_constraints get_function get_functions get_functions_req get_all_functions

		get_role_names list_roles get_role_grants_for_principal get_principals_in_role list_privileges get_privilege_set
		show_locks get_current_notificationEventId get_next_notification get_notification_events_count

		get_index_names get_indexes get_dataconnectors get_all_stored_procedures get_all_packages
		get_materialized_views_for_rewriting get_all_materialized_view_objects_for_rewriting

		set_ugi getMetaConf setMetaConf get_config_value get_metastore_db_uuid flushCache shutdown reinitialize getStatus
		getStatusDetails getName getVersion getCounters getCounter getOptions getOption getCpuProfile setOption aliveSince`},

	{access.Write, "1", `alter_database drop_database`},
	{access.Write, "1.1", `create_database create_database_req alter_database_req drop_database_req unlock`},
	{access.Write, "1 2 | 3.2 3.1", `alter_table alter_table_with_cascade alter_table_with_environment_context`},
	{access.Write, "1.2 1.3 | 1.4.2 1.4.1", `alter_table_req`},
	{access.Write, "1 2", `drop_table drop_table_with_environment_context truncate_table append_partition append_partition_with_environment_context
		append_partition_by_name append_partition_by_name_with_environment_context alter_partition
		alter_partition_with_environment_context alter_partitions alter_partitions_with_environment_context rename_partition
		drop_partition drop_partition_with_environment_context drop_partition_by_name drop_partition_by_name_with_environment_context
		delete_table_column_statistics delete_partition_column_statistics alter_function drop_function`},
	{access.Write, "1.2 1.1", `create_table create_table_with_environment_context create_table_with_constraints create_function`},
	{access.Write, "1.1.2 1.1.1", `create_table_req`},
	{access.Write, "1.1 1.2", `truncate_table_req add_partitions_req add_partitions_pspec drop_partitions_req drop_constraint`},
	{access.Write, "1.2 1.3", `drop_table_req add_partition add_partition_with_environment_context add_partitions
		append_partition_req alter_partitions_req rename_partition_req drop_partition_req delete_column_statistics_req`},
	{access.Write, "2 3 | 4 5", `exchange_partition exchange_partitions`},
	{access.Write, "1.1.1 1.1.2", `add_primary_key`},
	{access.Write, "1.1.4 1.1.5", `add_foreign_key`},
	{access.Write, "1.1.2 1.1.3", `add_unique_constraint add_not_null_constraint add_default_constraint add_check_constraint
		update_table_column_statistics update_partition_column_statistics`},
	{access.Write, "1.1.1.2 1.1.1.3", `update_table_column_statistics_req update_partition_column_statistics_req set_aggr_stats_for`},
	{access.Write, "1.3 1.4", `fire_listener_event`},
	{access.Write, "1.1.3 1.1.4", `lock`},
	{access.Write, routine, `check_lock heartbeat add_index ` + transactionMethods},

	{access.Admin, "1", `drop_role`},
	{access.Admin, "1.1", `create_role`},
	{access.Admin, "1 | 2", `grant_role revoke_role`},
	{access.Admin, "1.2 | 1.3", `grant_revoke_role`},
	{access.Admin, "1.1.1.2 1.1.1.3 | 1.1.2", `grant_privileges revoke_privileges`},
	{access.Admin, "1.2.1.1.2 1.2.1.1.3 | 1.2.1.2", `grant_revoke_privileges`},
	{access.Admin, "1.2 1.3", `refresh_privileges`},
	{access.Admin, routine, `create_catalog alter_catalog drop_catalog`},
}

var ruleOf = func() map[string]rule {
	byMethod := map[string]rule{}
	for _, r := range rules {
		for name := range strings.FieldsSeq(r.methods) {
			byMethod[name] = r
		}
	}
	return byMethod
}()

// actionOf fails on arguments that would show the audit one name and the method another.
func actionOf(method, args string) (access.Action, error) {
	r := ruleOf[method]
	action := access.Action{Name: method, Needs: r.needs, Routine: r.object == routine}
	if r.needs > access.Read && !action.Routine {
		var objects []string
		for paths := range strings.SplitSeq(r.object, "|") {
			name, err := qualifiedName(paths, args)
			if err != nil {
				return action, catalog.Errorf(catalog.ErrMeta, "arguments of %s: %v", method, err)
			}
			objects = append(objects, name)
		}
		action.Object = strings.Join(slices.Compact(objects), ", ")
	}
	return action, nil
}

func qualifiedName(paths, args string) (string, error) {
	var names []string
	for text := range strings.FieldsSeq(paths) {
		var path []int16
		for id := range strings.SplitSeq(text, ".") {
			n, _ := strconv.Atoi(id)
			path = append(path, int16(n))
		}
		sent, err := wire.Peek(args, path)
		if err != nil {
			return "", err
		}
		if name := databaseName("", sent); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, "."), nil
}
