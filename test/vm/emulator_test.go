package main

import (
	"errors"
	"testing"
)

func TestOnlyTheEmulatorsFaultIsTriedAgain(t *testing.T) {
	for line, want := range map[string]int{
		"RSP: 0018:ffffc9000052bd70 EFLAGS: 0528b64e": 2,
		"RSP: 0018:ffffc9000052bd70 EFLAGS: 00210246": 1,
		"--- FAIL: TestAttach":                        1,
	} {
		runs := 0
		_, err := despiteEmulator(func(show func(string)) (int, error) {
			runs++
			show(line)
			return 0, errors.New("no result")
		}, func(string) {})
		if runs != want || err == nil {
			t.Errorf("%q: %d runs and %v, want %d and an error", line, runs, err, want)
		}
	}
}
