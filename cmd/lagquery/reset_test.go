package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
)

func TestAnAmbiguousResetIsAUsageError(t *testing.T) {
	reset := []string{"reset", "g", "--execute", "--server", silentAddress(t)}
	for flags, phrase := range map[string]string{
		"--all-topics":                           "exactly one of",
		"--all-topics --to-earliest --to-latest": "exactly one of",
		"--all-topics --to-time 2026-03-01T09:00:00Z --to-time 2026-03-02T09:00:00Z": "exactly one of",
		"--to-latest":                                "either --topics or --all-topics",
		"--to-latest --topics a --all-topics":        "either --topics or --all-topics",
		"--all-topics --to-time 2026-03-01T09:00:00": "with a zone",
		"--to-offsets orders/0":                      "topic/partition=offset",
		"--to-offsets orders/0=-1":                   "topic/partition=offset",
		"--to-offsets orders/4294967296=1":           "too large",
	} {
		wantExit(t, exitUsage, phrase, slices.Concat(reset, strings.Fields(flags))...)
	}
}

func TestAVariableCannotTurnAResetAwayFromTheFilesClusters(t *testing.T) {
	t.Setenv("LAGQUERY_BROKERS", silentAddress(t))
	file := writeFile(t, "clusters:\n- {name: a, brokers: ['"+silentAddress(t)+"']}\n")
	wantExit(t, exitUsage, "--config and LAGQUERY_BROKERS", "reset", "g", "--all-topics", "--to-latest", "--config", file)
}

func TestAShellReadsBackEveryQuotedArgument(t *testing.T) {
	args := []string{"plain", "", "a b", "it's", `"$HOME" \ ; * ~ ! #`, "`echo x`", "-n\t%s\\n'", "a\nb\n\n", "\n", "\x1b[2J1", "é\u202e", "\xff"}
	command := terminal.ShellCommand(append([]string{"printf", `%s\0`}, args...))
	output, err := exec.CommandContext(t.Context(), "sh", "-c", command).Output()
	must(t, err)
	if got := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"); !slices.Equal(got, args) {
		t.Errorf("%s gave %q", command, got)
	}
	if line := strings.ReplaceAll(command, "\n", ""); terminal.Harmless(line) != line {
		t.Errorf("%q is not safe to print", command)
	}
}
