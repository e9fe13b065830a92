import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.*;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaStoreClient;
import org.apache.hadoop.hive.metastore.IMetaStoreClient;
import org.apache.hadoop.hive.metastore.TableType;
import org.apache.hadoop.hive.metastore.api.*;

/**
 * Calls the broad API of Hive's own client and checks the answers. Arguments: the metastore's URI and
 * the client's major version. One source serves 2.3, 3.1 and 4.0, so calls whose signatures differ go
 * through reflection.
 */
public class HiveClientTour {
    interface Step { void run() throws Exception; }

    static final short ALL = -1;
    static IMetaStoreClient client;
    static int major, failures;
    static String db;

    public static void main(String[] args) throws Exception {
        major = Integer.parseInt(args[1]);
        db = "java" + major;
        client = connect(args[0]);
        stage("databases", HiveClientTour::databases);
        stage("tables", HiveClientTour::tables);
        stage("partitions", HiveClientTour::partitions);
        stage("changes to partitions", HiveClientTour::partitionChanges);
        stage("statistics", HiveClientTour::statistics);
        stage("functions", HiveClientTour::functions);
        stage("constraints", HiveClientTour::constraints);
        stage("roles", HiveClientTour::roles);
        stage("locks", HiveClientTour::locks);
        stage("events and settings", HiveClientTour::eventsAndSettings);
        stage("dropping", HiveClientTour::dropping);
        client.close();
        // Closing sends fb303's shutdown, which must not stop the server.
        stage("a second connection", () -> same("default", connect(args[0]).getDatabase("default").getName()));
        System.out.println(failures == 0 ? "all passed" : failures + " failed");
        System.exit(0);
    }

    static IMetaStoreClient connect(String uri) throws Exception {
        Class<?> confClass = major == 2 ? Class.forName("org.apache.hadoop.hive.conf.HiveConf") : Configuration.class;
        Configuration conf = (Configuration) confClass.getConstructor().newInstance();
        conf.set("hive.metastore.uris", uri);
        // Hive 3's random choice of URI fails on Java 9 and later.
        conf.set("hive.metastore.uri.selection", "SEQUENTIAL");
        return HiveMetaStoreClient.class.getConstructor(confClass).newInstance(conf);
    }

    static void databases() throws Exception {
        client.createDatabase(new Database(db, null, null, null));
        fails(AlreadyExistsException.class, () -> client.createDatabase(new Database(db, null, null, null)));
        fails(NoSuchObjectException.class, () -> client.getDatabase("missing"));
        Database database = client.getDatabase(db);
        same(null, database.getDescription());
        same(true, directory(database.getLocationUri()).isDirectory());
        database.putToParameters("team", "数据");
        client.alterDatabase(db, database);
        same("数据", client.getDatabase(db).getParameters().get("team"));
        same(true, client.getAllDatabases().containsAll(List.of("default", db)));
        same(List.of(db), client.getDatabases(db + "*"));
    }

    static void tables() throws Exception {
        client.createTable(table("plain"));
        client.createTable(table("parted", "region", "n"));
        client.createTable(table("twin", "region", "n"));
        Table view = table("a_view");
        view.setTableType("VIRTUAL_VIEW");
        view.setViewOriginalText("select 1");
        client.createTable(view);
        fails(AlreadyExistsException.class, () -> client.createTable(table("plain")));
        fails(NoSuchObjectException.class, () -> client.getTable(db, "missing"));

        same(List.of(true, false), List.of(client.tableExists(db, "PLAIN"), client.tableExists(db, "missing")));
        same(List.of("a_view", "parted", "plain", "twin"), client.getAllTables(db));
        same(List.of("parted", "plain"), sorted(client.getTables(db, "p*"), name -> name));
        same(List.of("a_view"), client.getTables(db, "*", TableType.VIRTUAL_VIEW));
        same(List.of("a_view"), sorted(client.getTableMeta(db, "*", List.of("VIRTUAL_VIEW")), TableMeta::getTableName));
        same(List.of("plain", "twin"), sorted(client.getTableObjectsByName(db, List.of("twin", "plain", "missing")), Table::getTableName));
        same(List.of("id", "name"), sorted(client.getFields(db, "parted"), FieldSchema::getName));
        same(List.of("id", "n", "name", "region"), sorted(client.getSchema(db, "parted"), FieldSchema::getName));
        same(null, client.getTable(db, "a_view").getSd().getLocation());

        Table plain = client.getTable(db, "plain");
        same(null, plain.getSd().getCols().get(0).getComment());
        String megabyte = "x".repeat(1 << 20);
        plain.putToParameters("big", megabyte);
        plain.putToParameters("tier", "gold");
        client.alter_table(db, "plain", plain);
        same(true, megabyte.equals(client.getTable(db, "plain").getParameters().get("big")));
        same(List.of("plain"), client.listTableNamesByFilter(db, "hive_filter_field_params__tier = \"gold\"", ALL));

        client.createTable(table("before"));
        Table renamed = client.getTable(db, "before");
        renamed.setTableName("after");
        client.alter_table(db, "before", renamed);
        File moved = directory(client.getTable(db, "after").getSd().getLocation());
        same("after", moved.getName());
        if (major > 2) {
            File data = new File(moved, "part-0");
            same(true, data.createNewFile());
            call("truncateTable", db, "after", null);
            same(List.of(true, false), List.of(moved.exists(), data.exists()));
        }
        client.dropTable(db, "after", true, false);
        same(false, moved.exists());
    }

    static void partitions() throws Exception {
        same(List.of("eu", "1"), client.add_partition(partition("eu", "1")).getValues());
        same(2, client.add_partitions(list(partition("eu", "2"), partition("us", "10"))));
        same(List.of("a/b,3"), values(client.add_partitions(list(partition("eu", "1"), partition("a/b", "3")), true, true)));
        fails(AlreadyExistsException.class, () -> client.add_partition(partition("eu", "1")));
        client.appendPartition(db, "parted", List.of("uk", "4"));
        client.appendPartition(db, "parted", "region=uk/n=5");

        same(List.of("region=a%2Fb/n=3", "region=eu/n=1"), client.listPartitionNames(db, "parted", (short) 2));
        same(List.of("region=uk/n=4", "region=uk/n=5"), client.listPartitionNames(db, "parted", List.of("uk"), ALL));
        same(6, client.listPartitions(db, "parted", ALL).size());
        same(6, client.listPartitionsWithAuthInfo(db, "parted", ALL, "ann", List.of("staff")).size());
        same(List.of("eu,2"), values(client.listPartitions(db, "parted", List.of("", "2"), ALL)));
        same(List.of("eu,1", "eu,2"), values(client.listPartitionsWithAuthInfo(db, "parted", List.of("eu"), ALL, "ann", List.of("staff"))));
        same(List.of("uk,5", "us,10"), values(client.listPartitionsByFilter(db, "parted", "n > 4", ALL)));
        same(3, client.getNumPartitionsByFilter(db, "parted", "region like \"u.*\""));
        same(2, client.listPartitionSpecsByFilter(db, "parted", "region = \"eu\"", -1).size());
        same(6, client.listPartitionSpecs(db, "parted", -1).size());
        same(List.of("a/b,3"), values(client.getPartitionsByNames(db, "parted", List.of("region=a%2Fb/n=3", "region=no/n=0"))));
        same(List.of("a/b", "3"), client.getPartition(db, "parted", "region=a%2Fb/n=3").getValues());
        same(List.of("eu", "1"), client.getPartitionWithAuthInfo(db, "parted", List.of("eu", "1"), "ann", List.of("staff")).getValues());
        fails(NoSuchObjectException.class, () -> client.getPartition(db, "parted", List.of("no", "0")));
        fails(MetaException.class, () -> client.listPartitionsByFilter(db, "parted", "id = 1", ALL));
        same(List.of("a/b", "3"), client.partitionNameToVals("region=a%2Fb/n=3"));
        same(Map.of("region", "a/b"), client.partitionNameToSpec("region=a%2Fb"));
        client.validatePartitionNameCharacters(List.of("eu"));
    }

    static void partitionChanges() throws Exception {
        Partition partition = client.getPartition(db, "parted", List.of("eu", "1"));
        partition.putToParameters("a", "1");
        client.alter_partition(db, "parted", partition, new EnvironmentContext());
        same("1", client.getPartition(db, "parted", List.of("eu", "1")).getParameters().get("a"));
        partition.putToParameters("a", "2");
        client.alter_partitions(db, "parted", list(partition), new EnvironmentContext());
        same("2", client.getPartition(db, "parted", List.of("eu", "1")).getParameters().get("a"));

        Partition renamed = client.getPartition(db, "parted", List.of("us", "10"));
        renamed.setValues(list("ca", "10"));
        client.renamePartition(db, "parted", List.of("us", "10"), renamed);
        same("region=ca", directory(client.getPartition(db, "parted", List.of("ca", "10")).getSd().getLocation()).getParentFile().getName());

        same(List.of("uk,4", "uk,5"), values(client.exchange_partitions(Map.of("region", "uk"), db, "parted", db, "twin")));
        same(true, client.dropPartition(db, "twin", List.of("uk", "4"), true));
        same(true, client.dropPartition(db, "twin", "region=uk/n=5", true));
        same(List.of(), client.listPartitionNames(db, "twin", ALL));

        Table table = client.getTable(db, "parted");
        table.getSd().addToCols(new FieldSchema("added", "date", null));
        client.alter_table_with_environmentContext(db, "parted", table, new EnvironmentContext(new HashMap<>(Map.of("CASCADE", "true"))));
        same(3, client.getPartition(db, "parted", List.of("eu", "2")).getSd().getColsSize());
    }

    static void statistics() throws Exception {
        List<String> id = List.of("id"), names = List.of("region=eu/n=1", "region=eu/n=2");
        client.updateTableColumnStatistics(statisticsOf("plain", null, 7));
        List<ColumnStatisticsObj> stored = withEngine("getTableColumnStatistics", db, "plain", id);
        same(7L, stored.get(0).getStatsData().getLongStats().getHighValue());
        if (major == 4) {
            Table measured = call("getTable", db, "plain", true, "hive");
            same(stored, inlineStatistics(measured).getStatsObj());
            client.alter_table(db, "plain", measured);
            same(null, inlineStatistics(client.getTable(db, "plain")));
        }
        withEngine("deleteTableColumnStatistics", db, "plain", "id");
        same(List.of(), withEngine("getTableColumnStatistics", db, "plain", id));

        client.updatePartitionColumnStatistics(statisticsOf("parted", names.get(0), 5));
        SetPartitionsStatsRequest request = new SetPartitionsStatsRequest();
        request.addToColStats(statisticsOf("parted", names.get(1), 9));
        client.setPartitionColumnStatistics(request);
        Map<String, List<ColumnStatisticsObj>> byPartition = withEngine("getPartitionColumnStatistics", db, "parted", names, id);
        same(Set.copyOf(names), byPartition.keySet());
        if (major == 4) {
            Object byNames = create("GetPartitionsByNamesRequest", db, "parted");
            byNames.getClass().getMethod("setNames", List.class).invoke(byNames, names);
            byNames.getClass().getMethod("setGet_col_stats", boolean.class).invoke(byNames, true);
            Object result = call("getPartitionsByNames", byNames);
            List<?> measured = (List<?>) result.getClass().getMethod("getPartitions").invoke(result);
            same(byPartition.get(names.get(1)), inlineStatistics(measured.get(1)).getStatsObj());
        }
        AggrStats total = withEngine("getAggrColStatsFor", db, "parted", id, names);
        LongColumnStatsData merged = total.getColStats().get(0).getStatsData().getLongStats();
        same(List.of(2L, 9L, 2L), List.of(total.getPartsFound(), merged.getHighValue(), merged.getNumNulls()));
        same(true, withEngine("deletePartitionColumnStatistics", db, "parted", names.get(0), "id"));
    }

    static void functions() throws Exception {
        var function = new org.apache.hadoop.hive.metastore.api.Function("mask", db, "org.example.One", "ann", PrincipalType.USER, 0,
            FunctionType.JAVA, list(new ResourceUri(ResourceType.JAR, "file:/mask.jar")));
        client.createFunction(function);
        function.setClassName("org.example.Two");
        client.alterFunction(db, "mask", function);
        same("org.example.Two", client.getFunction(db, "mask").getClassName());
        same(List.of("mask"), client.getFunctions(db, "m*"));
        same(true, client.getAllFunctions().getFunctions().stream().anyMatch(f -> f.getDbName().equals(db)));
        client.dropFunction(db, "mask");
        same(List.of(), client.getFunctions(db, "*"));
    }

    static void constraints() throws Exception {
        List<SQLPrimaryKey> key = list(new SQLPrimaryKey(db, "parent", "id", 1, db + "_pk", false, false, true));
        if (major == 2) {
            call("createTableWithConstraints", table("parent"), key, list());
        } else {
            call("createTableWithConstraints", table("parent"), key, list(), null, null, null, null);
        }
        client.addForeignKey(list(new SQLForeignKey(db, "parent", "id", db, "plain", "id", 1, 0, 0, db + "_fk", null, false, false, true)));
        same(List.of("id"), sorted(client.getPrimaryKeys(new PrimaryKeysRequest(db, "parent")), SQLPrimaryKey::getColumn_name));
        ForeignKeysRequest ofPlain = new ForeignKeysRequest(null, null, db, "plain");
        same(List.of(db + "_pk"), sorted(client.getForeignKeys(ofPlain), SQLForeignKey::getPk_name));
        client.dropConstraint(db, "plain", db + "_fk");
        same(List.of(), client.getForeignKeys(ofPlain));
        if (major > 2) {
            call("addNotNullConstraint", list(create("SQLNotNullConstraint", "hive", db, "plain", "name", db + "_nn", true, false, true)));
            List<?> stored = call("getNotNullConstraints", create("NotNullConstraintsRequest", "hive", db, "plain"));
            same(1, stored.size());
            for (String kind : List.of("Unique", "Default", "Check")) {
                same(List.of(), call("get" + kind + "Constraints", create(kind + "ConstraintsRequest", "hive", db, "plain")));
            }
        }
    }

    static void roles() throws Exception {
        String role = db + "_analyst", user = db + "_ann";
        client.create_role(new Role(role, 0, "admin"));
        client.grant_role(role, user, PrincipalType.USER, "admin", PrincipalType.USER, false);
        same(true, client.listRoleNames().containsAll(List.of("admin", "public", role)));
        same(List.of(role, "public"), sorted(client.list_roles(user, PrincipalType.USER), Role::getRoleName));
        same(List.of(user), sorted(client.get_principals_in_role(new GetPrincipalsInRoleRequest(role)).getPrincipalGrants(), RolePrincipalGrant::getPrincipalName));

        HiveObjectRef table = new HiveObjectRef(HiveObjectType.TABLE, db, "plain", null, null);
        HiveObjectPrivilege privilege = new HiveObjectPrivilege();
        privilege.setHiveObject(table);
        privilege.setPrincipalName(role);
        privilege.setPrincipalType(PrincipalType.ROLE);
        privilege.setGrantInfo(new PrivilegeGrantInfo("SELECT", 0, "admin", PrincipalType.USER, false));
        client.grant_privileges(new PrivilegeBag(list(privilege)));
        same(1, client.list_privileges(role, PrincipalType.ROLE, table).size());
        same("SELECT", client.get_privilege_set(table, user, List.of()).getRolePrivileges().get(role).get(0).getPrivilege());
        client.revoke_privileges(new PrivilegeBag(list(privilege)), false);
        same(List.of(), client.list_privileges(role, PrincipalType.ROLE, table));
        if (major > 2) {
            call("refresh_privileges", table, "Ranger", new PrivilegeBag(list(privilege)));
            same(1, client.list_privileges(role, PrincipalType.ROLE, table).size());
            call("refresh_privileges", table, "Ranger", new PrivilegeBag());
            same(List.of(), client.list_privileges(role, PrincipalType.ROLE, table));
        }
        client.revoke_role(role, user, PrincipalType.USER, false);
        same(true, client.drop_role(role));
    }

    static void locks() throws Exception {
        LockComponent component = new LockComponent(LockType.EXCLUSIVE, LockLevel.TABLE, db);
        component.setTablename("plain");
        component.setOperationType(DataOperationType.NO_TXN);
        LockRequest request = new LockRequest(list(component), "ann", "host");
        LockResponse first = client.lock(request), second = client.lock(request);
        same(List.of(LockState.ACQUIRED, LockState.WAITING), List.of(first.getState(), second.getState()));
        client.heartbeat(0, first.getLockid());
        ShowLocksRequest ours = new ShowLocksRequest();
        ours.setDbname(db);
        same(2, client.showLocks(ours).getLocksSize());
        client.unlock(first.getLockid());
        same(LockState.ACQUIRED, client.checkLock(second.getLockid()).getState());
        client.unlock(second.getLockid());
        fails(NoSuchLockException.class, () -> client.checkLock(second.getLockid()));
    }

    static void eventsAndSettings() throws Exception {
        same("fallback", client.getConfigValue("hive.unset", "fallback"));
        client.setMetaConf("hive.metastore.try.direct.sql", "false");
        same("false", client.getMetaConf("hive.metastore.try.direct.sql"));
        client.flushCache();
        if (major > 2) {
            same(List.of("hive"), call("getCatalogs"));
            same(false, HiveClientTour.<String>call("getMetastoreDbUuid").isEmpty());
        }

        long before = client.getCurrentNotificationEventId().getEventId();
        client.createTable(table("noted"));
        client.dropTable(db, "noted");
        // The client itself throws if the ids have a gap.
        List<NotificationEvent> events = client.getNextNotification(before, 1000, event -> db.equals(event.getDbName())).getEvents();
        same(List.of("CREATE_TABLE", "DROP_TABLE"), sorted(events, NotificationEvent::getEventType));
    }

    static void dropping() throws Exception {
        File directory = directory(client.getDatabase(db).getLocationUri());
        fails(InvalidOperationException.class, () -> client.dropDatabase(db, true, false, false));
        client.dropDatabase(db, true, false, true);
        same(List.of(), client.getDatabases(db));
        same(false, directory.exists());
    }

    static Table table(String name, String... keys) {
        Table table = new Table();
        table.setDbName(db);
        table.setTableName(name);
        table.setTableType("MANAGED_TABLE");
        table.setParameters(new HashMap<>());
        table.setSd(storage());
        table.setPartitionKeys(new ArrayList<>());
        for (String key : keys) {
            table.addToPartitionKeys(new FieldSchema(key, key.equals("n") ? "int" : "string", null));
        }
        return table;
    }

    static StorageDescriptor storage() {
        StorageDescriptor storage = new StorageDescriptor();
        storage.setCols(list(new FieldSchema("id", "bigint", null), new FieldSchema("name", "string", "")));
        storage.setSerdeInfo(new SerDeInfo(null, "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", new HashMap<>()));
        return storage;
    }

    static Partition partition(String... values) {
        return new Partition(list(values), db, "parted", 0, 0, storage(), new HashMap<>());
    }

    static ColumnStatistics statisticsOf(String table, String partition, long high) throws Exception {
        LongColumnStatsData data = new LongColumnStatsData(1, 3);
        data.setLowValue(0);
        data.setHighValue(high);
        ColumnStatisticsDesc description = new ColumnStatisticsDesc(partition == null, db, table);
        description.setPartName(partition);
        return new ColumnStatistics(description, list(new ColumnStatisticsObj("id", "bigint", ColumnStatisticsData.longStats(data))));
    }

    static ColumnStatistics inlineStatistics(Object owner) throws Exception {
        return (ColumnStatistics) owner.getClass().getMethod("getColStats").invoke(owner);
    }

    /** Hive 4 keeps statistics by engine, and takes its name as one more argument. */
    static <T> T withEngine(String method, Object... args) throws Exception {
        List<Object> all = list(args);
        if (major == 4) {
            all.add("hive");
        }
        return call(method, all.toArray());
    }

    @SuppressWarnings("unchecked")
    static <T> T call(String name, Object... args) throws Exception {
        for (Method method : IMetaStoreClient.class.getMethods()) {
            if (method.getName().equals(name) && method.getParameterCount() == args.length) {
                try {
                    return (T) method.invoke(client, args);
                } catch (IllegalArgumentException otherOverload) {
                    continue;
                } catch (InvocationTargetException e) {
                    throw (Exception) e.getCause();
                }
            }
        }
        throw new NoSuchMethodException(name);
    }

    static Object create(String type, Object... args) throws Exception {
        for (var constructor : Class.forName(Table.class.getPackageName() + "." + type).getConstructors()) {
            if (constructor.getParameterCount() == args.length) {
                return constructor.newInstance(args);
            }
        }
        throw new NoSuchMethodException(type);
    }

    @SafeVarargs
    static <T> List<T> list(T... items) { return new ArrayList<>(Arrays.asList(items)); }

    static <T> List<String> sorted(List<T> items, Function<T, String> name) { return items.stream().map(name).sorted().collect(Collectors.toList()); }

    static List<String> values(List<Partition> partitions) { return sorted(partitions, p -> String.join(",", p.getValues())); }

    static File directory(String location) { return new File(location.substring("file:".length())); }

    static void same(Object want, Object got) {
        if (!Objects.equals(want, got)) {
            report(new AssertionError("want " + want + ", got " + got));
        }
    }

    static void fails(Class<? extends Exception> want, Step step) {
        try {
            step.run();
            same(want, "no exception");
        } catch (Exception e) {
            same(want, want.isInstance(e) ? want : e);
        }
    }

    static void stage(String name, Step step) {
        try {
            step.run();
        } catch (Exception e) {
            report(new AssertionError(name + ": " + e).initCause(e));
        }
    }

    static void report(Throwable failure) {
        failures++;
        Throwable origin = failure.getCause() == null ? failure : failure.getCause();
        List<Integer> lines = Arrays.stream(origin.getStackTrace()).filter(frame -> frame.getClassName().equals("HiveClientTour"))
            .map(StackTraceElement::getLineNumber).collect(Collectors.toList());
        System.out.println("lines " + lines + ": " + failure.getMessage());
    }
}
