// Octrail stores position streams and answers what was where, when. This
// command is both the server and its client; `octrail --help` lists what it does.
//
// Each file holds one command, which reads flags and makes calls. Results go to
// standard output, and all else to standard error. The exit status is 0 for
// done, 1 for failed and 2 for wrong usage.
package main
