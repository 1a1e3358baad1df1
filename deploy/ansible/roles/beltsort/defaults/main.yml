# A tar file on the controller, made by `git archive` or from an offline bundle, with deploy/ at its top.
beltsort_archive: beltsort.tar.gz

# The stations of this host. Every key is optional, and files are on the controller.
#   line1:
#     config: files/line1.yaml
#     models: {default: files/model.npz, m6: files/m6.npz}   # by recipe
#     recipe: m6                                             # the one to run
beltsort_stations:
  line1: {}
