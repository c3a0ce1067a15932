package assistant

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Answers go into a model's context, so no list in one is longer than longestList, or than nestedList within another's item.
const longestList, nestedList = 30, 10

var smallDefaults = map[protoreflect.Name]int32{"limit": 10, "page_size": 20, "points": 24}

func askForLittle(request protoreflect.Message) {
	for name, small := range smallDefaults {
		if field := request.Descriptor().Fields().ByName(name); field != nil && request.Get(field).Int() == 0 {
			request.Set(field, protoreflect.ValueOfInt32(small))
		}
	}
	// The next page would skip what was cut from a longer one.
	if field := request.Descriptor().Fields().ByName("page_size"); field != nil && request.Get(field).Int() > longestList {
		request.Set(field, protoreflect.ValueOfInt32(longestList))
	}
}

// shortened cuts a copy, as callers may share an answer, and says what it left out.
func shortened(answer proto.Message) (proto.Message, []string) {
	answer = proto.Clone(answer)
	var notes []string
	said := map[protoreflect.FullName]bool{}
	var cut func(m protoreflect.Message, most int)
	cut = func(m protoreflect.Message, most int) {
		m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
			switch {
			case field.IsList():
				if note := cutList(field, value.List(), most); note != "" && !said[field.FullName()] {
					notes, said[field.FullName()] = append(notes, note), true
				}
				for i := 0; field.Message() != nil && i < value.List().Len(); i++ {
					cut(value.List().Get(i).Message(), nestedList)
				}
			case field.Message() != nil && !field.IsMap():
				cut(value.Message(), most)
			}
			return true
		})
	}
	cut(answer.ProtoReflect(), longestList)
	return answer, notes
}

// cutList thins a series in time evenly, and keeps the start of any other list.
func cutList(field protoreflect.FieldDescriptor, list protoreflect.List, most int) (note string) {
	n := list.Len()
	if n <= most {
		return ""
	}
	defer list.Truncate(most)
	if field.Message() == nil || field.Message().Fields().ByName("time") == nil {
		return fmt.Sprintf("Only the first %d of %d are shown in %s. Totals and the summary cover all.", most, n, field.JSONName())
	}
	for i := range most {
		list.Set(i, list.Get(i*(n-1)/(most-1)))
	}
	return fmt.Sprintf("Only %d of %d, evenly spread, are shown in %s. The summary covers all.", most, n, field.JSONName())
}
