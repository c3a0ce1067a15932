package assistant

import (
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestAPageIsNoLongerThanWhatIsShownOfIt(t *testing.T) {
	for asked, want := range map[int32]int32{0: 20, 5: 5, 100: longestList} {
		request := &lagv1.ListGroupsRequest{PageSize: asked}
		if askForLittle(request.ProtoReflect()); request.PageSize != want {
			t.Errorf("a page_size of %d became %d, want %d", asked, request.PageSize, want)
		}
	}
}
