# shellcheck shell=bash disable=SC2016
# The programs that scripts/compat runs.
# Each takes the launcher's words, and runs in an empty folder.
try_git() {
  "$@" git init -q . && seq 5000 >file && "$@" git add file &&
    "$@" git -c user.name=test -c user.email=test@localhost commit -qm first && "$@" git gc -q &&
    "$@" git grep -c 7 HEAD
}
try_perl() {
  "$@" perl -Mthreads -e 'print $_->join for map { threads->create(sub { my %h = map { $_, "x" x $_ } 1..999; scalar %h }) } 1..3;
    fork ? wait : exit; print `echo child`'
}
try_sqlite() {
  "$@" sqlite3 db 'create table t as select value, hex(value) h from generate_series(1, 20000);
    create index i on t(h); select count(*), max(h) from t'
}
try_ssh_keygen() {
  "$@" ssh-keygen -q -t ed25519 -N '' -f key && "$@" ssh-keygen -y -f key | cmp - key.pub
}
try_jq() {
  "$@" jq -nc '[range(5000) | {k: tostring}] | group_by(.k[0:1]) | map(length)'
}
try_ruby() {
  "$@" ruby -e 'p (1..4).map { |n| Thread.new { (1..20000).map(&:to_s).join.size * n } }.map(&:value)
    Process.wait fork { GC.start }'
}
try_node() {
  "$@" node -e 'require("zlib").gzip(Buffer.alloc(1e7), (_, packed) =>
    console.log(packed.length, require("child_process").execSync("echo child").toString()))'
}
try_java() {
  echo 'class A { public static void main(String[] a) {
    System.out.println(java.util.stream.IntStream.range(0, 99999).parallel().mapToObj(Integer::toString).distinct().count()); } }' >A.java
  "$@" java A.java
}
try_make() {
  echo '#include <map>
    int f() { return std::map<int, int>{{1, 2}}.size(); }' >a.cc
  echo 'int f(); int main() { return f() - 1; }' >b.cc
  "$@" make -s -j3 a.o b.o && "$@" g++ a.o b.o && ./a.out && cksum a.o
}
try_nginx() {
  local server
  chmod 755 . ..
  echo "daemon off; pid pid; worker_processes 2; events {}
    http { access_log off; $(printf '%s_temp_path .; ' client_body proxy fastcgi uwsgi scgi)
      server { listen 127.0.0.1:18573; return 200 served; } }" >conf
  "$@" nginx -p "$PWD" -c conf -e stderr &
  server=$!
  curl -s --noproxy '*' --retry 20 --retry-connrefused --retry-delay 1 'http://127.0.0.1:18573/[1-50]'
  kill -QUIT "$server"
  wait "$server"
}
try_python() {
  env --default-signal "$@" /usr/bin/python3 -m test -j 8 test_thread test_threading test_fork1 test_subprocess test_mmap test_ctypes |
    grep -E '^(Tests result|Result|All [0-9]+ tests|[0-9]+ tests? (OK|failed))'
}

# Lookups of glibc's own malloc, debuggers, and children that cannot take a preload.
try_php() {
  "$@" php -r '$db = new SQLite3(":memory:"); $image = imagecreatetruecolor(300, 300); imagepng($image, "a.png");
    $zip = new ZipArchive; $zip->open("a.zip", ZipArchive::CREATE); $zip->addFile("a.png"); $zip->close();
    $curl = curl_init("file://" . getcwd() . "/a.png"); curl_setopt($curl, CURLOPT_RETURNTRANSFER, true);
    echo $db->querySingle("select 6 * 7"), mb_strtoupper("straße"), simplexml_load_string("<a>b</a>"),
      (new NumberFormatter("de", NumberFormatter::SPELLOUT))->format(1234), strlen(curl_exec($curl)), `echo child`;'
}
try_ctypes() {
  "$@" /usr/bin/python3 -c 'from ctypes import *
libc, process = CDLL("libc.so.6"), CDLL(None)
for one, other in [(libc, process), (process, libc)] * 5000:
    one.strdup.restype = one.malloc.restype = c_void_p
    other.free(c_void_p(one.strdup(b"text"))), other.free(c_void_p(one.malloc(100)))
print("freed")'
}
try_cffi() {
  "$@" /usr/bin/python3 -c 'import cffi
ffi = cffi.FFI()
ffi.cdef("char* strdup(const char*); char* realloc(void*, size_t); void free(void*);")
libc = ffi.dlopen("libc.so.6")
print({ffi.string(ffi.gc(libc.realloc(libc.strdup(b"text"), 5 + n), libc.free)) for n in range(9999)})'
}
try_jni() {
  echo '#include <string>
    extern "C" int Java_A_count(void*, void*, int n) { return std::string(n, 0).size(); }' | g++ -xc++ -shared -fPIC - -o libcount.so
  echo 'class A { static native int count(int n); public static void main(String[] a) { System.loadLibrary("count");
    System.out.println(java.util.stream.IntStream.range(0, 9999).parallel().map(A::count).sum()); } }' >A.java
  javac A.java && "$@" java -Djava.library.path=. A
}
try_gdb() {
  echo 'char* strdup(const char*); int main(void) { char* text = strdup("seen");
    return *text == 0; }' | gcc -xc -g - -o debugged
  "$@" gdb -q -batch -ex 'break 2' -ex run -ex 'printf "%s %s\n", text, (char*)strdup("called")' \
    -ex 'python print(6 * 7)' -ex continue ./debugged | grep -oE '^seen called|^42|exited normally'
}
try_sanitizers() {
  echo '#include <thread>
    int main() { std::thread([] { delete new int; }).join(); }' >a.cc
  printf 'kinds = address thread undefined leak\nall: $(kinds)\n$(kinds): a.cc\n\tg++ -fsanitize=$@ $< -o $@ && setarch -R ./$@ && echo $@\n' >makefile
  "$@" sh -c 'make -s 2>&1'
}
try_valgrind() { "$@" valgrind -q --error-exitcode=1 sort -r /etc/shells; }
try_strace() { "$@" strace -f -o /dev/null sh -c 'echo traced | cat'; }
try_fakeroot() { "$@" fakeroot sh -c 'touch a; chown 7 a; stat -c %u a'; }
try_bwrap() {
  "$@" sh -c 'bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 /usr/bin/echo in 2>&1'
}
try_chromium() { "$@" chromium-headless-shell --no-sandbox --user-data-dir=data --dump-dom 'data:text/html,<script>document.write(6 * 7)</script>'; }

# Plugins.
try_imagemagick() { "$@" convert -size 300x300 gradient: -blur 0x3 a.png && "$@" convert a.png a.jpg && "$@" identify -format %wx%h a.jpg; }
try_graphviz() { echo 'digraph { a -> b -> c -> a }' | "$@" dot -Tpng | cksum; }
try_gstreamer() { GST_REGISTRY=registry "$@" gst-launch-1.0 -q audiotestsrc num-buffers=50 ! queue ! audioconvert ! fdsink | cksum; }
try_sox() { "$@" sox -R -n a.flac synth 1 sine 440 reverb && "$@" soxi -s a.flac; }
try_zsh() { "$@" zsh -fc 'zmodload zsh/mathfunc zsh/regex; [[ abc =~ b+ ]] && echo $((sqrt(16))) $(echo $MATCH)'; }
try_r() { "$@" Rscript -e 'set.seed(1); cat(round(det(solve(matrix(runif(2500), 50)))), unlist(parallel::mclapply(1:3, sqrt)))'; }
try_tcl() { echo 'puts [string length [zlib compress [string repeat ab 9999]]][exec echo child]' | "$@" tclsh; }

# Collectors and runtimes with memory of their own.
try_guile() {
  "$@" guile --no-auto-compile -c '(use-modules (ice-9 threads))
    (define (work) (length (map number->string (map (lambda (k) (expt k 30)) (iota 30000)))))
    (display (list (work) (join-thread (call-with-new-thread work))))'
}
try_mono() {
  echo 'using System.Linq; class A { static void Main() {
    System.Console.Write(Enumerable.Range(0, 99999).AsParallel().Select(n => "x" + n).Distinct().Count()); } }' >a.cs
  "$@" mcs a.cs && "$@" mono a.exe
}
try_erlang() { "$@" erl -noshell -eval 'io:format("~p ~s", [length(lists:seq(1, 999999)), os:cmd("echo child")]), halt().'; }
try_sbcl() { "$@" sbcl --noinform --non-interactive --eval '(print (sb-thread:join-thread (sb-thread:make-thread (lambda () (length (make-list 9999999))))))'; }
try_ocaml() { echo 'print_int (List.length (List.init 99999 string_of_int))' >a.ml && "$@" ocamlopt a.ml && "$@" ./a.out; }
try_emacs() { "$@" emacs -Q --batch --eval '(princ (list (length (number-sequence 1 99999)) (shell-command-to-string "echo child")))'; }
try_w3m() { seq 999 | sed 's/.*/<li>&/' | HOME=$PWD "$@" w3m -T text/html -dump | cksum; }

# Everyday tools.
try_vim() { seq 9999 >a && "$@" vim -u NONE -es -c '%s/7/x/g' -c '%!sort' -c wq a && cksum a; }
try_ghostscript() { "$@" gs -q -dBATCH -dNOPAUSE -sDEVICE=pgmraw -o - -c '0 0 moveto 99 99 lineto stroke showpage' | cksum; }
try_gpg() { seq 9999 | "$@" gpg --homedir . --batch --no-autostart --store | "$@" gpg --homedir . --no-autostart -d | cksum; }
try_rsync() { "$@" rsync -az /usr/share/common-licenses/ copy && diff -r copy/ /usr/share/common-licenses; }
try_cmake() { echo 'project(a C)' >CMakeLists.txt && "$@" cmake -Wno-dev . | grep -c 'done$'; }
try_xsltproc() {
  echo '<a xmlns:x="http://www.w3.org/1999/XSL/Transform" x:version="1.0"><x:value-of select="count(//*)"/></a>' >a.xsl
  "$@" xsltproc a.xsl a.xsl
}
