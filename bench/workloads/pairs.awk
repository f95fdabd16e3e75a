# Counts pairs of neighbouring words.
{ for (i = 1; i < NF; i++) seen[$i " " $(i + 1)]++ }
END {
    for (pair in seen) { distinct++; if (seen[pair] > most) most = seen[pair] }
    print distinct, most
}
