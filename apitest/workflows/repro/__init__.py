"""From a finding to a fix: reproducer scripts, shrinking, bug reports, and bisection over builds."""
