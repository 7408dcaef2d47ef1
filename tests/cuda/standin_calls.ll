; The source of standin_calls.ptx: llc -march=nvptx64 -mcpu=sm_75 -asm-verbose=false standin_calls.ll
@table = addrspace(4) constant [3 x double] [double 0.5, double 1.5, double 2.5]
@format = addrspace(1) constant [21 x i8] c"%4d %lld %.2f 100%%\0A\00"
@pointer = addrspace(1) global ptr addrspacecast (ptr addrspace(1) @format to ptr)
declare i32 @vprintf(ptr, ptr)

define {i64, i8} @fibonacci(i64 %n) noinline {
  %small = icmp slt i64 %n, 2
  br i1 %small, label %base, label %recurse
base:
  %plain = insertvalue {i64, i8} undef, i64 %n, 0
  ret {i64, i8} %plain
recurse:
  %n1 = sub i64 %n, 1
  %n2 = sub i64 %n, 2
  %r1 = call {i64, i8} @fibonacci(i64 %n1)
  %r2 = call {i64, i8} @fibonacci(i64 %n2)
  %f1 = extractvalue {i64, i8} %r1, 0
  %f2 = extractvalue {i64, i8} %r2, 0
  %sum = add i64 %f1, %f2
  %result = insertvalue {i64, i8} %r1, i64 %sum, 0
  ret {i64, i8} %result
}

define ptx_kernel void @k(ptr %out) {
  %arguments = alloca {i32, i64, double}
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %n = zext i32 %i to i64
  %pair = call {i64, i8} @fibonacci(i64 %n)
  %f = extractvalue {i64, i8} %pair, 0
  switch i32 %i, label %other [i32 0, label %a i32 1, label %b i32 2, label %c i32 3, label %a i32 4, label %b]
a:
  br label %join
b:
  br label %join
c:
  br label %join
other:
  br label %join
join:
  %index = phi i64 [0, %a], [1, %b], [2, %c], [2, %other]
  %entry = getelementptr double, ptr addrspace(4) @table, i64 %index
  %offset = load double, ptr addrspace(4) %entry
  %whole = sitofp i64 %f to double
  %value = fadd double %whole, %offset
  %slot = getelementptr double, ptr %out, i64 %n
  store double %value, ptr %slot
  %last = icmp eq i32 %i, 5
  br i1 %last, label %print, label %done
print:
  %one = insertvalue {i32, i64, double} undef, i32 %i, 0
  %two = insertvalue {i32, i64, double} %one, i64 %f, 1
  %three = insertvalue {i32, i64, double} %two, double %value, 2
  store {i32, i64, double} %three, ptr %arguments
  %text = load ptr, ptr addrspace(1) @pointer
  call i32 @vprintf(ptr %text, ptr %arguments)
  br label %done
done:
  ret void
}
