// Command bench measures Octrail beside its peers, in one run on one machine,
// and prints the figures as Markdown and draws them as charts. `make bench` builds
// and runs it, and docs/benchmark-method.md gives the method.
//
// Every answer that is timed is also checked, and a wrong one fails the run.
// Each peer is set up to be at its best. The command has its own module so that
// the peers' drivers stay out of the product.
package main
