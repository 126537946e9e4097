# An emulator that only looks its answers up, in the file of cases that it is given.
cat > replay.pl <<'END'
$| = 1;
open CASES, $ARGV[0] =~ /gz$/ ? "gzip -dc $ARGV[0] |" : $ARGV[0];
while (<CASES>) { chomp; $request = $1 if /^> (.*)/; $answers{$request} = $1 if /^< (.*)/ }
while (<STDIN>) { chomp; ($label, $request) = split / /, $_, 2; print "$label $answers{$request}\n" }
END
