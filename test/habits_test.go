package test

import (
	"strings"
	"testing"
)

func TestHabitsWork(t *testing.T) {
	const line = `chdir\(filename: "label"\) += -1 ENOENT`
	for options, want := range map[string]string{
		"-f -y":           line,
		"-ff -yy":         line,
		"-Z":              `\A.*` + line + `.*\n\z`,
		"-tt":             `^\d\d:\d\d:\d\d\.\d{6} .*` + line,
		"-fttt":           `^\d{10}\.\d{6} .*` + line,
		"-c":              `^ total, \d+ events`,
		"-Z --no-failure": `exited with 0`,
		"--sort-events --bpf-summary --print-sample --tool_stats --proc-map-timeout 9 --no-sort-events --inherit": line,
	} {
		t.Run(options, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			s.matches(s.text(append(strings.Fields(options), "-e", "chdir", "family", "mark", "label")...).exits(0).stderr(), want)
		})
	}
}

func TestDashIsStdout(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.text("-o", "-", "-e", "chdir", "family", "mark", "label").exits(0).stdout(), `chdir\(filename: "label"`)
}

func TestHabitsThatClashAreExplained(t *testing.T) {
	for options, message := range map[string]string{
		"-s 200":       `--string-limit 200`,
		"-fs200":       `--string-limit 200`,
		"-r":           `--clock=delta`,
		"-t":           `-tt`,
		"-i perf.data": `cannot run "\S*family" as well`,
	} {
		t.Run(options, func(t *testing.T) {
			begin(t, needAnyKernel).text(append(strings.Fields(options), "family", "mark", "label")...).refuses(message)
		})
	}
}
