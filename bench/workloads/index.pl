# Lists the lines on which each word stands.
use strict;
use warnings;

my %lines;
while (my $line = <>) {
    push @{ $lines{$_} }, "$." for split ' ', $line;
}
my $entries = 0;
$entries += @$_ for values %lines;
print scalar(keys %lines), " $entries\n";
