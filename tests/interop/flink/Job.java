// A Flink job on the DynamoDB Streams source, in a cluster inside this process. The endpoint, the region and the
// credentials come from the environment. Arguments: its name, the stream's ARN, and the file to append to.

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.connectors.kinesis.FlinkDynamoDBStreamsConsumer;
import org.apache.flink.streaming.connectors.kinesis.serialization.DynamoDBStreamsSchema;
import org.apache.flink.streaming.connectors.kinesis.serialization.KinesisDeserializationSchema;

public final class Job {
    private Job() {}

    // This source is of the older kind, which only `addSource` takes.
    @SuppressWarnings("deprecation")
    public static void main(String[] args) throws Exception {
        var source = new Properties();
        source.setProperty("aws.endpoint", System.getenv("AWS_ENDPOINT_URL"));
        source.setProperty("aws.region", System.getenv("AWS_REGION"));
        source.setProperty("aws.credentials.provider", "ENV_VAR");
        source.setProperty("flink.stream.initpos", "TRIM_HORIZON");
        source.setProperty("flink.shard.discovery.intervalmillis", "500");
        source.setProperty("flink.shard.getrecords.intervalmillis", "300");

        var cluster = Configuration.fromMap(Map.of(
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1",
                "rest.bind-address", "127.0.0.1",
                "rest.address", "127.0.0.1",
                "io.tmp.dirs", Path.of("").toAbsolutePath().toString(),
                "execution.checkpointing.interval", "500 ms",
                "restart-strategy.type", "fixed-delay",
                "restart-strategy.fixed-delay.attempts", "10"));
        var flink = StreamExecutionEnvironment.createLocalEnvironment(2, cluster);
        String name = args[0];
        String output = args[2];
        flink.addSource(new FlinkDynamoDBStreamsConsumer<String>(List.of(args[1]), new Lines(), source))
                .map(line -> {
                    Files.writeString(Path.of(output), name + " " + line + "\n", StandardOpenOption.APPEND);
                    return line;
                })
                .sinkTo(new DiscardingSink<>());
        flink.execute(name);
    }

    /** Gives the shard, the key and the version of each change. */
    private static final class Lines implements KinesisDeserializationSchema<String> {
        private static final long serialVersionUID = 1;

        @Override
        public String deserialize(byte[] json, String key, String number, long time, String stream, String shard)
                throws IOException {
            var record = new DynamoDBStreamsSchema().deserialize(json, key, number, time, stream, shard);
            var item = record.getDynamodb().getNewImage();
            return String.join(" ", shard, item.get("id").getS(), item.get("version").getN());
        }

        @Override
        public TypeInformation<String> getProducedType() {
            return Types.STRING;
        }
    }
}
