// Package transcript runs the commands on a page of the manual, and checks the output that it shows.
//
// In an sh block, each line is a command. In a console block, commands follow "$ ", and the other lines are
// output, in which … stands for what was left out. A command must exit with 0, unless "$ echo $?" follows
// it. Any other block is saved as a file, if its first line is a comment with the file's name.
package transcript

import (
	"regexp"
	"strings"
)

// step is a command to run, or a file to save.
type step struct {
	command  string
	shown    []string
	exitCode string

	file, content string
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fileName  = regexp.MustCompile(`^# (\w+\.\w+)\n`)
	// A backslash at the end of a line continues the command.
	blockLine = regexp.MustCompile(`(?:.*\\\n)*.*\n`)
)

func parse(page string) (steps []step) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], block[2]
		if name := fileName.FindStringSubmatch(text); name != nil {
			steps = append(steps, step{file: name[1], content: text})
		} else if language == "sh" || language == "console" {
			steps = append(steps, parseCommands(text, language == "sh")...)
		}
	}
	return steps
}

func parseCommands(text string, onlyCommands bool) (steps []step) {
	lines := blockLine.FindAllString(text, -1)
	for i := 0; i < len(lines); i++ {
		command, prompted := strings.CutPrefix(strings.TrimSpace(lines[i]), "$ ")
		switch last := len(steps) - 1; {
		case command == "echo $?":
			i++
			steps[last].exitCode = strings.TrimSpace(lines[i])
		case prompted || onlyCommands:
			steps = append(steps, step{command: command, exitCode: "0"})
		default:
			steps[last].shown = append(steps[last].shown, lines[i])
		}
	}
	return steps
}

// varying is what differs from run to run: durations, and the size of a backlog that grows.
var varying = regexp.MustCompile(`\b\d+[smhd]( \d+[smh])?\b|[\d,]+ records waiting`)

func stable(line string) string {
	return varying.ReplaceAllString(strings.Join(strings.Fields(line), " "), "#")
}

// shows reports whether the output is what the page shows. Where it shows none, any will do.
func (s step) shows(output string) bool {
	var want, got strings.Builder
	for _, line := range s.shown {
		if line = stable(line); line == "…" {
			want.WriteString(`(.*\n)*`)
		} else {
			want.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "\n")
		}
	}
	for line := range strings.Lines(output) {
		got.WriteString(stable(line) + "\n")
	}
	return len(s.shown) == 0 || regexp.MustCompile("^"+want.String()+"$").MatchString(got.String())
}
