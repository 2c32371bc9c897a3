package target

import (
	"slices"
	"strings"
)

// Setenv changes the command's environment. NAME=VALUE sets a variable, and a bare
// NAME removes it. The changes override the variables that say who the user is.
func (c *Command) Setenv(changes []string) { c.env = changes }

// edited applies changes to env, in order.
func edited(env, changes []string) []string {
	for _, change := range changes {
		name, _, sets := strings.Cut(change, "=")
		if env = slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") }); sets {
			env = append(env, change)
		}
	}
	return env
}
