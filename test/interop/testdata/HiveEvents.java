import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.*;
import org.apache.hadoop.hive.metastore.messaging.EventMessage;
import org.apache.hadoop.hive.metastore.messaging.json.JSONMessageDeserializer;

/**
 * Has Hive's own deserializer read messages, from a file with an event's type and its message on each line.
 * It prints what each getter of each message gives, or "unknown" for a type that this Hive lacks.
 */
public class HiveEvents {
    public static void main(String[] args) throws Exception {
        for (String line : Files.readAllLines(Paths.get(args[0]))) {
            String[] event = line.split("\t", 2);
            Optional<EventMessage.EventType> type = Arrays.stream(EventMessage.EventType.values()).filter(t -> t.toString().equals(event[0])).findAny();
            if (!type.isPresent()) {
                System.out.println(event[0] + "\tunknown\t");
                continue;
            }
            EventMessage message = new JSONMessageDeserializer().getEventMessage(type.get().name(), event[1]);
            for (Method getter : message.getClass().getMethods()) {
                if (getter.getParameterCount() == 0 && getter.getName().matches("(get|is).*") && !getter.getName().matches("getClass|.*Json")) {
                    System.out.println(event[0] + "\t" + getter.getName() + "\t" + show(getter.invoke(message)).replace("\n", "\\n"));
                }
            }
        }
    }

    static String show(Object value) {
        if (!(value instanceof Iterable)) {
            return String.valueOf(value);
        }
        List<Object> items = new ArrayList<>();
        ((Iterable<?>) value).forEach(items::add);
        return items.toString();
    }
}
