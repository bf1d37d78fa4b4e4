// Package params reads the parameters of a query from the text that people
// type: regions, times, durations, filters and lists of names.
//
// It takes what has one sensible meaning, however it is spaced or cased, and
// refuses the rest with the flag's name and the cause. A value that is given
// but empty is an error, never "everything". It knows nothing of where the text
// came from, and is given the time and any files by its caller.
package params
