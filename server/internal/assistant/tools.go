package assistant

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/reflect/protoreflect"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/gen/openapi"
)

type tool struct {
	*mcp.Tool
	method protoreflect.MethodDescriptor
}

// operation has the proto's comments, which its descriptors lack.
type operation struct {
	OperationID, Summary, Description string
	Parameters                        []struct{ Name, Description string }
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// readCalls makes a tool of each unary call of LagService that has a GET route. Resets are in another service.
func readCalls() ([]tool, error) {
	var document struct {
		Paths map[string]struct{ Get operation }
	}
	if err := json.Unmarshal(openapi.Document, &document); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	operations := map[string]operation{}
	for _, path := range document.Paths {
		operations[path.Get.OperationID] = path.Get
	}
	service := lagv1.File_lagquery_v1_service_proto.Services().ByName("LagService")
	var tools []tool
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		if op, reads := operations[fmt.Sprintf("%s_%s", service.Name(), method.Name())]; reads && !method.IsStreamingServer() {
			tools = append(tools, tool{method: method, Tool: &mcp.Tool{
				Name:        strings.ToLower(wordStart.ReplaceAllString(string(method.Name()), "_$0")),
				Description: oneLine(op.Summary + " " + op.Description),
				InputSchema: schemaOf(method.Input().Fields(), op),
				Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
			}})
		}
	}
	return tools, nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

var jsonTypes = map[protoreflect.Kind]string{
	protoreflect.BoolKind: "boolean", protoreflect.Int32Kind: "integer", protoreflect.Int64Kind: "integer", protoreflect.DoubleKind: "number",
	protoreflect.StringKind: "string", protoreflect.EnumKind: "string", protoreflect.MessageKind: "string",
}

var forms = map[protoreflect.FullName]string{
	"google.protobuf.Duration":  " A span, such as 30s, 10m or 7d.",
	"google.protobuf.Timestamp": " A time with its zone, such as 2026-03-01T09:00:00Z.",
}

func schemaOf(fields protoreflect.FieldDescriptors, op operation) map[string]any {
	properties, required := map[string]any{}, []string{}
	for _, parameter := range op.Parameters {
		field := fields.ByJSONName(parameter.Name)
		if field.Name() == "soft" { // it is about HTTP's status
			continue
		}
		property, about := map[string]any{"type": jsonTypes[field.Kind()]}, oneLine(parameter.Description)
		if field.IsList() {
			property = map[string]any{"type": "array", "items": property}
		}
		if field.Message() != nil {
			about += forms[field.Message().FullName()]
		}
		if small, found := smallDefaults[field.Name()]; found {
			about += fmt.Sprintf(" This tool takes 0 or none as %d.", small)
		}
		if property["description"], properties[field.TextName()] = strings.TrimSpace(about), property; field.Name() == "group" {
			required = append(required, field.TextName())
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}
