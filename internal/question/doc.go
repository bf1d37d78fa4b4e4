// Package question is what the query commands do, for the command line and for HTTP
// alike: their parameters and help, the checks on those, the calls, and the writing
// of the answer. So the two cannot differ by a byte.
//
// It knows nothing of flags, requests or files. Its caller gives it text, a way to
// open what that names, a client and a writer.
package question
