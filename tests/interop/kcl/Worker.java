// A worker of the Kinesis Client Library on the DynamoDB Streams adapter. The endpoint, the region and the
// credentials come from the environment. Arguments: its name, the stream's ARN, and the file to append to.

import com.amazonaws.services.dynamodbv2.streamsadapter.AmazonDynamoDBStreamsAdapterClient;
import com.amazonaws.services.dynamodbv2.streamsadapter.StreamsSchedulerFactory;
import com.amazonaws.services.dynamodbv2.streamsadapter.model.DynamoDBStreamsProcessRecordsInput;
import com.amazonaws.services.dynamodbv2.streamsadapter.polling.DynamoDBStreamsPollingConfig;
import com.amazonaws.services.dynamodbv2.streamsadapter.processor.DynamoDBStreamsShardRecordProcessor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import software.amazon.awssdk.http.apache.ApacheHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.dynamodb.streams.DynamoDbStreamsClient;
import software.amazon.kinesis.common.ConfigsBuilder;
import software.amazon.kinesis.common.InitialPositionInStream;
import software.amazon.kinesis.common.InitialPositionInStreamExtended;
import software.amazon.kinesis.exceptions.InvalidStateException;
import software.amazon.kinesis.exceptions.ShutdownException;
import software.amazon.kinesis.lifecycle.events.InitializationInput;
import software.amazon.kinesis.lifecycle.events.LeaseLostInput;
import software.amazon.kinesis.lifecycle.events.ShardEndedInput;
import software.amazon.kinesis.lifecycle.events.ShutdownRequestedInput;
import software.amazon.kinesis.metrics.NullMetricsFactory;
import software.amazon.kinesis.processor.RecordProcessorCheckpointer;

public final class Worker implements DynamoDBStreamsShardRecordProcessor {
    private final String name;
    private final Path output;
    private String shard;

    private Worker(String name, Path output) {
        this.name = name;
        this.output = output;
    }

    public static void main(String[] args) {
        var endpoint = URI.create(System.getenv("AWS_ENDPOINT_URL"));
        var streams = DynamoDbStreamsClient.builder()
                .endpointOverride(endpoint)
                .httpClientBuilder(ApacheHttpClient.builder())
                .build();
        var adapter = new AmazonDynamoDBStreamsAdapterClient(streams, Region.of(System.getenv("AWS_REGION")));
        var oldest = InitialPositionInStreamExtended.newInitialPosition(InitialPositionInStream.TRIM_HORIZON);
        var configs = new ConfigsBuilder(
                StreamsSchedulerFactory.createSingleStreamTracker(args[1], oldest),
                "leases",
                adapter,
                DynamoDbAsyncClient.builder().endpointOverride(endpoint).build(),
                CloudWatchAsyncClient.builder().endpointOverride(endpoint).build(),
                args[0],
                () -> new Worker(args[0], Path.of(args[2])));

        // Otherwise the library sends metrics to CloudWatch, and asks EC2's metadata service where it runs.
        var metrics = configs.metricsConfig().metricsFactory(new NullMetricsFactory());
        var leases = configs.leaseManagementConfig();
        leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true);

        // The rest only shortens waits.
        leases.failoverTimeMillis(5000).leaseAssignmentIntervalMillis(1000L);
        leases.leasesRecoveryAuditorExecutionFrequencyMillis(5000);
        leases.workerUtilizationAwareAssignmentConfig().workerMetricsReporterFreqInMillis(3000);
        var coordinator = configs.coordinatorConfig()
                .parentShardPollIntervalMillis(250)
                .shardConsumerDispatchPollIntervalMillis(250);
        var polling = new DynamoDBStreamsPollingConfig(adapter).idleTimeBetweenReadsInMillis(250);

        StreamsSchedulerFactory.createScheduler(
                        configs.checkpointConfig(),
                        coordinator,
                        leases,
                        configs.lifecycleConfig(),
                        metrics,
                        configs.processorConfig(),
                        configs.retrievalConfig().retrievalSpecificConfig(polling),
                        adapter)
                .run();
    }

    @Override
    public void initialize(InitializationInput input) {
        shard = input.shardId();
    }

    @Override
    public void processRecords(DynamoDBStreamsProcessRecordsInput input) {
        var lines = new StringBuilder();
        for (var record : input.records()) {
            var item = record.getRecord().dynamodb().newImage();
            lines.append(String.join(" ", name, shard, item.get("id").s(), item.get("version").n()) + "\n");
        }
        try {
            Files.writeString(output, lines, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        checkpoint(input.checkpointer());
    }

    @Override
    public void shardEnded(ShardEndedInput input) {
        checkpoint(input.checkpointer());
    }

    @Override
    public void shutdownRequested(ShutdownRequestedInput input) {
        checkpoint(input.checkpointer());
    }

    @Override
    public void leaseLost(LeaseLostInput input) {}

    private void checkpoint(RecordProcessorCheckpointer checkpointer) {
        try {
            checkpointer.checkpoint();
        } catch (ShutdownException error) {
            System.err.println(shard + " has gone to another worker, which starts at the last checkpoint");
        } catch (InvalidStateException error) {
            throw new IllegalStateException(error);
        }
    }
}
