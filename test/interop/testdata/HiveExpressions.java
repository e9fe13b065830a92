import java.io.Serializable;
import java.lang.reflect.Method;
import java.util.*;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.common.type.HiveChar;
import org.apache.hadoop.hive.common.type.HiveDecimal;
import org.apache.hadoop.hive.common.type.HiveVarchar;
import org.apache.hadoop.hive.metastore.HiveMetaStoreClient;
import org.apache.hadoop.hive.metastore.IMetaStoreClient;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.ql.exec.FunctionRegistry;
import org.apache.hadoop.hive.ql.exec.SerializationUtilities;
import org.apache.hadoop.hive.ql.plan.*;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDF;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoFactory;

/**
 * Builds partition expressions with the classes of Hive's query engine, and has Hive's client list and drop
 * by them. Arguments: the metastore's URI, the client's major version, and a database with a table t. It
 * prints a line for each: a label, the partitions' ids, and the serialized expression.
 */
public class HiveExpressions {
    static final List<String> KEYS = Arrays.asList("s", "n", "day", "v", "b", "price", "c");
    static final String[] TYPES = {"string", "int", "date", "varchar(10)", "boolean", "decimal(5,2)", "char(3)"};
    static IMetaStoreClient client;
    static int major;
    static String db;

    public static void main(String[] args) throws Exception {
        major = Integer.parseInt(args[1]);
        db = args[2];
        Class<?> confClass = major == 2 ? Class.forName("org.apache.hadoop.hive.conf.HiveConf") : Configuration.class;
        Configuration conf = (Configuration) confClass.getConstructor().newInstance();
        conf.set("hive.metastore.uris", args[0]);
        conf.set("hive.metastore.uri.selection", "SEQUENTIAL");
        client = HiveMetaStoreClient.class.getConstructor(confClass).newInstance(conf);

        list("s = 'eu'", f("=", "s", v("eu")));
        list("s = ''", f("=", "s", v("")));
        list("s = quotes", f("=", "s", v("o'k \"é€😀\"")));
        list("s <> 'eu'", f("<>", "s", v("eu")));
        list("2 < n", f("<", v(2), "n"));
        list("n >= -3L and n <= 2S", f("and", f(">=", "n", v(-3L)), f("<=", "n", v((short) 2))));
        list("n = 1Y or s = 'us' or s = 'none'", f("or", f("=", "n", v((byte) 1)), f("=", "s", v("us")), f("=", "s", v("none"))));
        list("not (s = 'eu' or n > 5)", f("not", f("or", f("=", "s", v("eu")), f(">", "n", v(5)))));
        list("n in (1, 10)", f("in", "n", v(1), v(10)));
        list("not n in (1, 10)", f("not", f("in", "n", v(1), v(10))));
        list("n between 1 and 2", f("between", v(false), "n", v(1), v(2)));
        list("n not between 1 and 2", f("between", v(true), "n", v(1), v(2)));
        list("s between 'f' and 'p'", f("between", v(false), "s", v("f"), v("p")));
        list("day between", f("between", v(false), "day", date("2024-01-31"), date("2024-02-01")));
        list("s like 'u%'", f("like", "s", v("u%")));
        list("s is null", f("isnull", "s"));
        list("s is not null", f("isnotnull", "s"));
        list("n is null", f("isnull", "n"));
        list("n is not null", f("isnotnull", "n"));
        list("day > date '2024-01-31'", f(">", "day", date("2024-01-31")));
        list("v = varchar", f("=", "v", typed("v", new HiveVarchar("two", 10))));
        list("c = char", f("=", "c", typed("c", new HiveChar("x", 3))));
        list("b = true", f("=", "b", v(true)));
        ExprNodeDesc shared = f("=", "s", v("eu"));
        list("shared", f("or", f("and", shared, f("=", "n", v(1))), f("and", shared, f("=", "n", v(2)))));
        ExprNodeDesc chain = f("=", "n", v(10));
        for (int n = 11; n < 80; n++) {
            chain = f("or", chain, f("=", "n", v(n)));
        }
        list("a long chain", chain);
        list("upper(s) = 'EU'", f("=", f("upper", "s"), v("EU")));
        list("price = decimal", f("=", "price", typed("price", HiveDecimal.create("1.5"))));
        list("s = v", f("=", "s", "v"));
        list("s = 1", f("=", "s", v(1)));
        list("s like 'e.'", f("like", "s", v("e.")));

        drop("drop upper(s) = 'EU'", f("=", f("upper", "s"), v("EU")));
        drop("drop s = 'eu' and n = 2", f("and", f("=", "s", v("eu")), f("=", "n", v(2))));
        System.exit(0);
    }

    static void list(String label, ExprNodeDesc expression) throws Exception {
        byte[] bytes = serialize(expression);
        List<Partition> found = new ArrayList<>();
        try {
            client.listPartitionsByExpr(db, "t", bytes, null, (short) -1, found);
        } catch (MetaException refused) {
            found = null;
        }
        report(label, found, bytes);
    }

    @SuppressWarnings({"rawtypes", "unchecked"})
    static void drop(String label, ExprNodeDesc expression) throws Exception {
        byte[] bytes = serialize(expression);
        Object pair = major == 4 ? org.apache.commons.lang3.tuple.Pair.of(0, bytes)
            : Class.forName("org.apache.hadoop.hive." + (major == 2 ? "common" : "metastore.utils") + ".ObjectPair")
                .getConstructor(Object.class, Object.class).newInstance(0, bytes);
        List<Partition> dropped = null;
        try {
            dropped = client.dropPartitions(db, "t", (List) Collections.singletonList(pair), true, false);
        } catch (MetaException refused) {
            dropped = null;
        }
        report(label, dropped, bytes);
    }

    static void report(String label, List<Partition> partitions, byte[] bytes) {
        String found = partitions == null ? "refused"
            : partitions.stream().map(p -> p.getParameters().get("id")).sorted().collect(Collectors.joining(""));
        System.out.println(label + "\t" + found + "\t" + Base64.getEncoder().encodeToString(bytes));
    }

    static byte[] serialize(ExprNodeDesc expression) throws Exception {
        Method method = major == 4 ? SerializationUtilities.class.getMethod("serializeObjectWithTypeInformation", Serializable.class)
            : SerializationUtilities.class.getMethod("serializeExpressionToKryo", ExprNodeGenericFuncDesc.class);
        return (byte[]) method.invoke(null, expression);
    }

    /** A string among the arguments names a key. */
    static ExprNodeDesc f(String name, Object... args) throws Exception {
        List<ExprNodeDesc> children = new ArrayList<>();
        for (Object arg : args) {
            children.add(arg instanceof String ? new ExprNodeColumnDesc(typeOf((String) arg), (String) arg, "t", true) : (ExprNodeDesc) arg);
        }
        GenericUDF function = FunctionRegistry.getFunctionInfo(name).getGenericUDF();
        return ExprNodeGenericFuncDesc.newInstance(function, name, children);
    }

    static TypeInfo typeOf(String key) { return TypeInfoFactory.getPrimitiveTypeInfo(TYPES[KEYS.indexOf(key)]); }

    static ExprNodeDesc v(Object value) { return new ExprNodeConstantDesc(value); }

    static ExprNodeDesc typed(String key, Object value) { return new ExprNodeConstantDesc(typeOf(key), value); }

    static ExprNodeDesc date(String text) throws Exception {
        Class<?> type = Class.forName(major == 2 ? "java.sql.Date" : "org.apache.hadoop.hive.common.type.Date");
        return typed("day", type.getMethod("valueOf", String.class).invoke(null, text));
    }
}
