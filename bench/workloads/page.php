<?php
// Each request builds an index and compresses it.
$index = [];
for ($id = 0; $id < 400; $id++) {
    $text = str_repeat("word$id ", 1 + $id % 30);
    $index[md5($text)] = preg_split('/ /', $text);
}
$body = (string) strlen(gzcompress(json_encode($index), 1));
// Without it, wrk counts the end of each connection as an error.
header('Content-Length: ' . strlen($body));
echo $body;
