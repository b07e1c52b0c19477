// An application on the AWS SDK for Java. It makes the table that its argument names, works on it, and prints the
// changes that the table's stream then holds. The endpoint and the credentials come from the environment.

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import software.amazon.awssdk.core.SdkBytes;
import software.amazon.awssdk.enhanced.dynamodb.AttributeConverterProvider;
import software.amazon.awssdk.enhanced.dynamodb.AttributeValueType;
import software.amazon.awssdk.enhanced.dynamodb.DynamoDbEnhancedClient;
import software.amazon.awssdk.enhanced.dynamodb.DynamoDbTable;
import software.amazon.awssdk.enhanced.dynamodb.Expression;
import software.amazon.awssdk.enhanced.dynamodb.Key;
import software.amazon.awssdk.enhanced.dynamodb.TableMetadata;
import software.amazon.awssdk.enhanced.dynamodb.TableSchema;
import software.amazon.awssdk.enhanced.dynamodb.document.EnhancedDocument;
import software.amazon.awssdk.enhanced.dynamodb.model.EnhancedGlobalSecondaryIndex;
import software.amazon.awssdk.enhanced.dynamodb.model.PutItemEnhancedRequest;
import software.amazon.awssdk.enhanced.dynamodb.model.QueryConditional;
import software.amazon.awssdk.enhanced.dynamodb.model.TransactUpdateItemEnhancedRequest;
import software.amazon.awssdk.enhanced.dynamodb.model.WriteBatch;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbClient;
import software.amazon.awssdk.services.dynamodb.model.AttributeValue;
import software.amazon.awssdk.services.dynamodb.model.CancellationReason;
import software.amazon.awssdk.services.dynamodb.model.ConditionalCheckFailedException;
import software.amazon.awssdk.services.dynamodb.model.ResourceNotFoundException;
import software.amazon.awssdk.services.dynamodb.model.StreamStatus;
import software.amazon.awssdk.services.dynamodb.model.TransactionCanceledException;
import software.amazon.awssdk.services.dynamodb.streams.DynamoDbStreamsClient;

public final class Library {
    private static final DynamoDbClient TABLES = DynamoDbClient.create();
    private static final DynamoDbEnhancedClient MAPPER =
            DynamoDbEnhancedClient.builder().dynamoDbClient(TABLES).build();

    private Library() {}

    public static void main(String[] args) {
        var since = Instant.now();
        var books = createTable(args[0]);
        var arn = books.describeTable().table().latestStreamArn();
        write(books);

        var shelf = QueryConditional.keyEqualTo(key -> key.partitionValue("a"));
        var pages = books.query(query -> query.queryConditional(shelf).limit(7));
        expect(pages.items().stream().map(Library::place).toList(), IntStream.range(0, 20).boxed().toList());
        var byAuthor = books.index("by-author").query(QueryConditional.keyEqualTo(key -> key.partitionValue("Čapek")));
        expect(byAuthor.stream().flatMap(page -> page.items().stream()).map(Library::place).toList(), List.of(0));
        var selected = TABLES.executeStatement(select -> select
                .statement("SELECT place FROM \"" + args[0] + "\" WHERE shelf = ? AND place > ?")
                .parameters(AttributeValue.fromS("a"), AttributeValue.fromN("18")));
        expect(selected.items(), List.of(Map.of("place", AttributeValue.fromN("19"))));

        // The SDK checks each answer against its checksum, which for a compressed one covers the compressed bytes.
        var items = TABLES.scan(scan -> scan.tableName(args[0])).items();
        try (var other = DynamoDbClient.builder()
                .overrideConfiguration(all -> all.putHeader("Accept-Encoding", "gzip"))
                .build()) {
            expect(other.scan(scan -> scan.tableName(args[0])).items(), items);
        }
        try (var asynchronous = DynamoDbAsyncClient.create()) {
            expect(asynchronous.scan(scan -> scan.tableName(args[0])).join().items(), items);
        }

        books.deleteTable();
        refusal(ResourceNotFoundException.class, () -> books.getItem(key(0)));
        printChanges(arn, since);
    }

    private static DynamoDbTable<EnhancedDocument> createTable(String name) {
        var books = MAPPER.table(name, TableSchema.documentSchemaBuilder()
                .addIndexPartitionKey(TableMetadata.primaryIndexName(), "shelf", AttributeValueType.S)
                .addIndexSortKey(TableMetadata.primaryIndexName(), "place", AttributeValueType.N)
                .addIndexPartitionKey("by-author", "author", AttributeValueType.S)
                .attributeConverterProviders(AttributeConverterProvider.defaultProvider())
                .build());
        books.createTable(table -> table
                .globalSecondaryIndices(EnhancedGlobalSecondaryIndex.builder()
                        .indexName("by-author")
                        .projection(projection -> projection.projectionType("ALL"))
                        .build())
                .streamSpecification(stream -> stream.streamEnabled(true).streamViewType("NEW_IMAGE")));
        TABLES.waiter().waitUntilTableExists(table -> table.tableName(name));
        return books;
    }

    private static void write(DynamoDbTable<EnhancedDocument> books) {
        var first = book(0).putString("author", "Čapek")
                .putNumber("copies", 1)
                .putBytes("cover", SdkBytes.fromByteArray(new byte[] {0, -1}))
                .putStringSet("tags", Set.of("robots"))
                .putJson("notes", "{\"state\": \"\", \"lent\": [true, null]}")
                .build();
        var put = PutItemEnhancedRequest.builder(EnhancedDocument.class)
                .item(first)
                .conditionExpression(Expression.builder().expression("attribute_not_exists(shelf)").build())
                .returnValuesOnConditionCheckFailure("ALL_OLD")
                .build();
        books.putItem(put);
        expect(refusal(ConditionalCheckFailedException.class, () -> books.putItem(put)).item(), first.toMap());

        var batch = WriteBatch.builder(EnhancedDocument.class).mappedTableResource(books);
        for (int place = 1; place <= 20; place++) {
            // These make a page long enough to be compressed.
            batch.addPutItem(book(place).putBytes("cover", SdkBytes.fromByteArray(new byte[4096])).build());
        }
        var written = MAPPER.batchWriteItem(request -> request.addWriteBatch(batch.build()));
        expect(written.unprocessedPutItemsForTable(books), List.of());

        var lend = TransactUpdateItemEnhancedRequest.builder(EnhancedDocument.class)
                .item(book(0).putNumber("copies", 0).build())
                .conditionExpression(Expression.builder()
                        .expression("copies > :none")
                        .expressionValues(Map.of(":none", AttributeValue.fromN("0")))
                        .build())
                .build();
        Runnable transact =
                () -> MAPPER.transactWriteItems(all -> all.addUpdateItem(books, lend).addDeleteItem(books, key(20)));
        transact.run();
        var reasons = refusal(TransactionCanceledException.class, transact).cancellationReasons();
        expect(reasons.stream().map(CancellationReason::code).toList(), List.of("ConditionalCheckFailed", "None"));
    }

    /** Reads a closed stream to its end. */
    private static void printChanges(String arn, Instant since) {
        var streams = DynamoDbStreamsClient.create();
        var described = streams.describeStream(stream -> stream.streamArn(arn)).streamDescription();
        expect(described.streamStatus(), StreamStatus.DISABLED);
        for (var shard : described.shards()) {
            var next = streams.getShardIterator(start -> start.streamArn(arn)
                            .shardId(shard.shardId())
                            .shardIteratorType("AT_TIMESTAMP")
                            .timestamp(since))
                    .shardIterator();
            while (next != null) {
                var iterator = next;
                var page = streams.getRecords(request -> request.shardIterator(iterator).limit(10));
                for (var record : page.records()) {
                    var age = Duration.between(record.dynamodb().approximateCreationDateTime(), Instant.now());
                    expect(age.abs().toMinutes() < 5, true);
                    System.out.println(record.eventName() + " " + record.dynamodb().keys().get("place").n());
                }
                next = page.nextShardIterator();
            }
        }
    }

    private static EnhancedDocument.Builder book(int place) {
        return EnhancedDocument.builder()
                .attributeConverterProviders(AttributeConverterProvider.defaultProvider())
                .putString("shelf", "a")
                .putNumber("place", place);
    }

    private static Key key(int place) {
        return Key.builder().partitionValue("a").sortValue(place).build();
    }

    private static int place(EnhancedDocument book) {
        return book.getNumber("place").intValue();
    }

    private static void expect(Object got, Object wanted) {
        if (!got.equals(wanted)) {
            throw new AssertionError("got " + got + ", wanted " + wanted);
        }
    }

    /** Returns the error that a call must fail with. */
    private static <E extends RuntimeException> E refusal(Class<E> kind, Runnable call) {
        try {
            call.run();
        } catch (RuntimeException error) {
            if (kind.isInstance(error)) {
                return kind.cast(error);
            }
            throw error;
        }
        throw new AssertionError("wanted a " + kind);
    }
}
