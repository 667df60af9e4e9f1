"""The rules, one file for each operator family. Every file here is loaded."""
