// An application on the AWS SDK for Go. It makes the table that its argument names, works on it, and prints the
// changes that the table's stream then holds. The endpoint and the credentials come from the environment.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/expression"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
)

type book struct {
	Shelf  string            `dynamodbav:"shelf"`
	Place  int               `dynamodbav:"place"`
	Author string            `dynamodbav:"author,omitempty"`
	Copies int               `dynamodbav:"copies"`
	Cover  []byte            `dynamodbav:"cover,omitempty"`
	Tags   []string          `dynamodbav:"tags,stringset,omitempty"`
	Notes  map[string]string `dynamodbav:"notes"`
}

var (
	ctx   = context.Background()
	table = aws.String(os.Args[1])
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func expect(got, want any) {
	if !reflect.DeepEqual(got, want) {
		log.Panicf("got %#v, want %#v", got, want)
	}
}

// refusal returns the error that a call must have failed with.
func refusal[E error](_ any, err error) (typed E) {
	if !errors.As(err, &typed) {
		log.Panicf("got %v, want a %T", err, typed)
	}
	return typed
}

func key(place int) map[string]types.AttributeValue {
	return must(attributevalue.MarshalMap(map[string]any{"shelf": "a", "place": place}))
}

func createTable(tables *dynamodb.Client) *string {
	must(tables.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:   table,
		BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: aws.String("shelf"), AttributeType: "S"},
			{AttributeName: aws.String("place"), AttributeType: "N"},
			{AttributeName: aws.String("author"), AttributeType: "S"},
		},
		KeySchema: []types.KeySchemaElement{
			{AttributeName: aws.String("shelf"), KeyType: "HASH"},
			{AttributeName: aws.String("place"), KeyType: "RANGE"},
		},
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{{
			IndexName:  aws.String("by-author"),
			KeySchema:  []types.KeySchemaElement{{AttributeName: aws.String("author"), KeyType: "HASH"}},
			Projection: &types.Projection{ProjectionType: "ALL"},
		}},
		StreamSpecification: &types.StreamSpecification{StreamEnabled: aws.Bool(true), StreamViewType: "NEW_IMAGE"},
	}))
	describe := &dynamodb.DescribeTableInput{TableName: table}
	return must(dynamodb.NewTableExistsWaiter(tables).WaitForOutput(ctx, describe, time.Minute)).Table.LatestStreamArn
}

func write(tables *dynamodb.Client) {
	first := book{"a", 0, "Čapek", 1, []byte{0, 255}, []string{"robots"}, map[string]string{"state": ""}}
	put := &dynamodb.PutItemInput{
		TableName:           table,
		Item:                must(attributevalue.MarshalMap(first)),
		ConditionExpression: aws.String("attribute_not_exists(shelf)"),

		ReturnValuesOnConditionCheckFailure: "ALL_OLD",
	}
	must(tables.PutItem(ctx, put))
	var stored book
	failed := refusal[*types.ConditionalCheckFailedException](tables.PutItem(ctx, put))
	check(attributevalue.UnmarshalMap(failed.Item, &stored))
	expect(stored, first)

	var batch []types.WriteRequest
	for place := 1; place <= 20; place++ {
		// These make a page long enough to be compressed.
		item := must(attributevalue.MarshalMap(book{Shelf: "a", Place: place, Cover: make([]byte, 4096)}))
		batch = append(batch, types.WriteRequest{PutRequest: &types.PutRequest{Item: item}})
	}
	requests := map[string][]types.WriteRequest{*table: batch}
	expect(len(must(tables.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: requests})).UnprocessedItems), 0)

	copies := expression.Name("copies")
	lend := must(expression.NewBuilder().
		WithUpdate(expression.Add(copies, expression.Value(-1))).
		WithCondition(copies.GreaterThan(expression.Value(0))).
		Build())
	transaction := []types.TransactWriteItem{
		{Update: &types.Update{
			TableName:                 table,
			Key:                       key(0),
			UpdateExpression:          lend.Update(),
			ConditionExpression:       lend.Condition(),
			ExpressionAttributeNames:  lend.Names(),
			ExpressionAttributeValues: lend.Values(),
		}},
		{Delete: &types.Delete{TableName: table, Key: key(20)}},
	}
	must(tables.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: transaction}))
	again := &dynamodb.TransactWriteItemsInput{TransactItems: transaction}
	reasons := refusal[*types.TransactionCanceledException](tables.TransactWriteItems(ctx, again)).CancellationReasons
	expect([]string{*reasons[0].Code, *reasons[1].Code}, []string{"ConditionalCheckFailed", "None"})
}

func query(tables *dynamodb.Client, index *string, attribute, value string) (places []int) {
	condition := must(expression.NewBuilder().WithKeyCondition(expression.Key(attribute).Equal(expression.Value(value))).Build())
	pages := dynamodb.NewQueryPaginator(tables, &dynamodb.QueryInput{
		TableName:                 table,
		IndexName:                 index,
		KeyConditionExpression:    condition.KeyCondition(),
		ExpressionAttributeNames:  condition.Names(),
		ExpressionAttributeValues: condition.Values(),
		Limit:                     aws.Int32(7),
	})
	for pages.HasMorePages() {
		var books []book
		check(attributevalue.UnmarshalListOfMaps(must(pages.NextPage(ctx)).Items, &books))
		for _, each := range books {
			places = append(places, each.Place)
		}
	}
	return places
}

// printChanges reads a closed stream to its end.
func printChanges(streams *dynamodbstreams.Client, arn *string, since time.Time) {
	described := must(streams.DescribeStream(ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: arn})).StreamDescription
	expect(described.StreamStatus, streamtypes.StreamStatusDisabled)
	for _, shard := range described.Shards {
		start := &dynamodbstreams.GetShardIteratorInput{StreamArn: arn, ShardId: shard.ShardId, ShardIteratorType: "AT_TIMESTAMP", Timestamp: &since}
		for iterator := must(streams.GetShardIterator(ctx, start)).ShardIterator; iterator != nil; {
			page := must(streams.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: iterator, Limit: aws.Int32(10)}))
			for _, record := range page.Records {
				expect(time.Since(*record.Dynamodb.ApproximateCreationDateTime).Abs() < 5*time.Minute, true)
				fmt.Println(record.EventName, record.Dynamodb.Keys["place"].(*streamtypes.AttributeValueMemberN).Value)
			}
			iterator = page.NextShardIterator
		}
	}
}

func main() {
	since := time.Now()
	settings := must(config.LoadDefaultConfig(ctx))
	tables := dynamodb.NewFromConfig(settings)
	arn := createTable(tables)
	write(tables)

	places := query(tables, nil, "shelf", "a")
	expect(places, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19})
	expect(query(tables, aws.String("by-author"), "author", "Čapek"), []int{0})
	selected := must(tables.ExecuteStatement(ctx, &dynamodb.ExecuteStatementInput{
		Statement:  aws.String(fmt.Sprintf(`SELECT shelf, place FROM "%s" WHERE shelf = ? AND place > ?`, *table)),
		Parameters: must(attributevalue.MarshalList([]any{"a", 18})),
	}))
	expect(selected.Items, []map[string]types.AttributeValue{key(19)})
	// The SDK checks each answer against its checksum, which for a compressed one covers the compressed bytes.
	compressing := dynamodb.NewFromConfig(settings, func(options *dynamodb.Options) { options.EnableAcceptEncodingGzip = true })
	expect(query(compressing, nil, "shelf", "a"), places)

	must(tables.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: table}))
	refusal[*types.ResourceNotFoundException](tables.GetItem(ctx, &dynamodb.GetItemInput{TableName: table, Key: key(0)}))
	printChanges(dynamodbstreams.NewFromConfig(settings), arn, since)
}
