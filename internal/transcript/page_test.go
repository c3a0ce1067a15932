package transcript

import (
	"reflect"
	"testing"
)

func TestAPageIsReadAsCommandsAndFiles(t *testing.T) {
	got := parse("```yaml\n# a.yaml\nkey: 1\n```\n\n```yaml\nunnamed: 1\n```\n\n```sh\none\ntwo \\\n  --flag\n```\n\n" +
		"```console\n$ three\nno\n$ echo $?\n1\n$ four\n```\n")
	want := []step{
		{file: "a.yaml", content: "# a.yaml\nkey: 1\n"},
		{command: "one", exitCode: "0"},
		{command: "two \\\n  --flag", exitCode: "0"},
		{command: "three", shown: []string{"no\n"}, exitCode: "1"},
		{command: "four", exitCode: "0"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyDurationsAndWhatIsLeftOutMayDiffer(t *testing.T) {
	shown := step{shown: []string{"billing is 300 behind, for 5m 2s; …\n", "…\n", "total  300\n"}}
	for output, want := range map[string]bool{
		"billing is 300 behind, for 59s; no members\ntotal 300\n":          true,
		"billing is 300 behind, for 1h 2m; no members\na\nb\ntotal 300\n":  true,
		"billing is 301 behind, for 5m 2s; no members\ntotal 300\n":        false,
		"billing is 300 behind, for unknown; no members\ntotal 300\n":      false,
		"billing is 300 behind, for 5m 2s; no members\n":                   false,
		"billing is 300 behind, for 5m 2s; no members\ntotal 300\nmore\n":  false,
		"first\nbilling is 300 behind, for 5m 2s; no members\ntotal 300\n": false,
	} {
		if shown.shows(output) != want {
			t.Errorf("want %t for:\n%s", want, output)
		}
	}
}
