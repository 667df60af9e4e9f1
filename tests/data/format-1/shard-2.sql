-- A run folder as commit 01cc4f0 wrote it from cases.txt. Every later release must open it whole, so it never changes.
PRAGMA application_id = 1095780692;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE provenance (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "provenance" VALUES('paddle','"3.3.1"');
INSERT INTO "provenance" VALUES('paddle_commit','"7688495538f4d6c1893f084dd238a402e8f68ab6"');
INSERT INTO "provenance" VALUES('torch','"2.13.0+cpu"');
INSERT INTO "provenance" VALUES('numpy','"2.2.6"');
INSERT INTO "provenance" VALUES('python','"3.11.7"');
INSERT INTO "provenance" VALUES('apitest','"0.1.0"');
INSERT INTO "provenance" VALUES('device','"cpu"');
INSERT INTO "provenance" VALUES('hardware','"AMD EPYC"');
INSERT INTO "provenance" VALUES('flags','{}');
INSERT INTO "provenance" VALUES('seed','0');
INSERT INTO "provenance" VALUES('tolerances','{}');
INSERT INTO "provenance" VALUES('options','{}');
INSERT INTO "provenance" VALUES('plugins','{}');
INSERT INTO "provenance" VALUES('record','""');
INSERT INTO "provenance" VALUES('parts','{"accuracy 2/2": true}');
INSERT INTO "provenance" VALUES('left_out','{}');
INSERT INTO "provenance" VALUES('losses','[]');
CREATE TABLE results (
    id TEXT PRIMARY KEY, "case" TEXT NOT NULL, api TEXT NOT NULL, mode TEXT NOT NULL, variation TEXT NOT NULL,
    status TEXT NOT NULL, stage TEXT NOT NULL, message TEXT NOT NULL, seconds REAL NOT NULL, detail TEXT NOT NULL,
    error REAL, inputs TEXT, outputs TEXT, sketch BLOB, returned TEXT, confirmed INTEGER NOT NULL, measures TEXT
);
INSERT INTO "results" VALUES('fb46a8625233c3cc','paddle.abs(Tensor([2, 3],"float32"), )','paddle.abs','accuracy','plain','pass','','',2.62479840002924902364e-02,'',0.0,'9e154b6ef7a96a90','14ac79c162f01d75',X'00000000000000000000000000000000000000000000000000000000E587DE3F00000000C8C2A9BF00000000C6E8EFBF000000C06498FABF0000008049F7F8BF000000000000F03F00000000F0051340F196F1B97ED4184000000000E587DE3F00000000C8C2A93F00000000C6E8EF3F000000C06498FA3F0000008049F7F83F000000000000F03F000000C0861CF13F511F4BB390750540000000804ED7DF3F0000000008E6CF3F00000080680BEB3F0000000032D8D7BF0000000093FBC7BF',NULL,0,NULL);
INSERT INTO "results" VALUES('daca3c8e1cf4ffa4','paddle.nn.functional.group_norm(Tensor([1, 1],"float32"), 1, )','paddle.nn.functional.group_norm','accuracy','plain','mismatch','backward','gradient of tensor 1: 1 of 1 elements are wrong; worst at [0, 0]: got 235.33778, expected 0.0 ± 2.9e-06',8.34141160003127879463e-02,'tensor 1: float32[1, 1]
    [[0.1163909]]
gradient of tensor 1, expected: float64[1, 1]
    [[0.]]
gradient of tensor 1, actual: float32[1, 1]
    [[235.33778]]',2.35337783813476562498e+02,'2b54a59020d8e3f4','2f66773626efd0c4',X'00000000000000000000000000000000000000000000000000000000CBCBBD3F0000000000000000000000000000000000000000000000000000000000000000000000000000F03F0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000',NULL,1,NULL);
INSERT INTO "results" VALUES('c8e4fd3cc060827b','paddle.empty(list[2,3,], )','paddle.empty','accuracy','plain','pass','','',2.65965859998686937615e-02,'',NULL,'2d06800538d394c2','90efeca040a70c68',NULL,NULL,0,NULL);
INSERT INTO "results" VALUES('7cb274cee3121fd1','paddle.pow(Tensor([4],"float64"), 0.3, )','paddle.pow','accuracy','plain','imprecise','forward','output: 4 of 4 elements are only as precise as float32; worst at [2]: got 1.3546557705281022, expected 1.3546557541883952 ± 4.1e-13',8.2859137000014015939e-02,'tensor 1: float64[4]
    [2.569826233659849 1.520937271648656 2.750615084285181 1.00107292068788 ]
output, expected: float64[4]
    [1.3273062135409   1.134053101889347 1.354655754188395 1.000321755408125]
output, actual: float64[4]
    [1.327306228474991 1.134053107558211 1.354655770528102 1.000321755420913]',1.20618886904009180638e-08,'861360cdf8babced','8d152a223c3a81a0',X'00000000000000000000000000000000000000000000000076C66F0E018F0440A0F90F52C255F83FF31C377B420106401740F4096504F03F0000000000000000000000000000F03F7BEE72CFED43134040CCC800A36713402E3CB174A53CF53F2A3C0EDF1425F23F15187C87ABACF53F7F2990625101F03F0000000000000000000000000000F03FEE1F91156E1DD6BF007C212E0481DC3F93A7446F3E36953F10877AAC84D6BEBF55A384803C66B3BF9B3F8B6243C3C5BF0000000000000000',NULL,1,NULL);
INSERT INTO "results" VALUES('982e70dcb93726ca','paddle.sin_(Tensor([4],"float64"), )','paddle.sin_','accuracy','plain','pass','','',3.25733679997028957586e-02,'',0.0,'7964a9e17e7159cb','4c64f9655590b357',X'000000000000000000000000000000000000000000000000680FACE60C45F0BF56A13D71265DF2BF36E984999FCEF0BF86EB244BDD3DFD3F0000000000000000000000000000F03F71C48C7D929AFABF11CF82083ED00C40100707A5F636EBBFED931648C92DEDBF03D442B4BEC3EBBF1EE646A659F3EE3F0000000000000000000000000000F03F994A4BC23B93F13F50850DEA4781F23F17E9FDA99F6FD63FD32CBF1B9D7CD23FD98CC65CC782D53F7B1EA69AAB77BF3F0000000000000000','argument',0,NULL);
INSERT INTO "results" VALUES('098f1f86139efb10','paddle.matmul(Tensor([2, 3],"float32"), Tensor([4, 5],"float32"), )','paddle.matmul','accuracy','plain','invalid','forward','the contracted axes have different lengths',9.82132199987972853705e-03,'Paddle: ValueError: (InvalidArgument) In operator matmul, the [1] dimension of Input(X) must be equal to the [0] dimension of Input(Y). But receiving the [1]dimension of Input(X) is [3], and the [0] dimension of Input(Y) is [4]. [Hint: Expected K_lhs == K_rhs, but received K_lhs:3 != K_rhs:4.] (at /paddle/paddle/phi/infermeta/binary.cc:3087)',NULL,'6a8ecd1bb1491044',NULL,X'000000000000000000000000000000000000000000000000000000004F32EC3F00000000144BCD3F00000040F3E1F9BF00000040F246F9BF00000000313CD4BF00000000000000000000000000000000000000000000000000000000019CE03F000000000057FFBF00000080DFBBFBBF000000001330DA3F000000C0C000FDBF',NULL,0,NULL);
INSERT INTO "results" VALUES('46a2b289f9ff2e99','paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )','paddle.Tensor.__getitem__','accuracy','plain','crash','forward','SIGSEGV in phi::IndexElementwiseGetKernel',2.53553620000275259371e-01,'C++ Traceback (most recent call last):
0   index_elementwise_get_ad_func(paddle::Tensor const&, std::vector<paddle::Tensor, std::allocator<paddle::Tensor> > const&, std::vector<long, std::allocator<long> >, std::vector<long, std::allocator<long> >, std::vector<long, std::allocat
1   paddle::experimental::index_elementwise_get(paddle::Tensor const&, std::vector<paddle::Tensor, std::allocator<paddle::Tensor> > const&, std::vector<long, std::allocator<long> > const&, std::vector<long, std::allocator<long> > const&, st
2   void phi::IndexElementwiseGetKernel<float, phi::CPUContext>(phi::CPUContext const&, phi::DenseTensor const&, std::vector<phi::DenseTensor const*, std::allocator<phi::DenseTensor const*> > const&, std::vector<long, std::allocator<long> >
Error Message Summary:
FatalError: `Segmentation fault` is detected by the operating system.',NULL,NULL,NULL,NULL,NULL,1,NULL);
INSERT INTO "results" VALUES('133dcb13b6bada85','paddle.tanh(Tensor([5],"float32"), )','paddle.tanh','accuracy','plain','pass','','',3.1897221999770408729e-02,'',1.03980868530588523555e-06,'e261db7e3c405ec5','17b3de6053900fb8',X'0000000000000000000000000000000000000000000000000000000027AEF6BF000000800A02F73F000000009C62FC3F000000C05250F0BF00000080B236E23F000000000000F03F00000020A32FE63F2E8C1683D2561040000000A05773ECBF00000020DD95EC3F00000040B135EE3F0000002072A1E8BF00000080DE78E03F000000000000F03F000000E04EC3D1BFE69C58B97E91E93F00000040EA65933F00000000A083B7BF00000020C788AC3F000000201579B23F000000A02348D5BF',NULL,0,NULL);
COMMIT;
