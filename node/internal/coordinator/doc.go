// Package coordinator answers questions about streams: it turns a selection
// into the subdomains that it meets, asks their groups side by side, and puts
// the answers together. Its Eraser takes deletes and expiry to the groups the same way.
//
// An answer is whole or it is an error, unless it was asked to be partial. Points
// are passed on as they are found, at the pace of whoever takes them, so an answer
// of any size needs bounded memory. The package reaches the catalog and the groups
// only through its interfaces, and does not know where they run, nor how an answer
// is sent.
package coordinator
